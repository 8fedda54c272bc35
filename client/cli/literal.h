// Tensors as people type them: 3.5, [[1, 2], [3, 4]], ["a", "b"], true.

#ifndef PARTITA_CLIENT_CLI_LITERAL_H_
#define PARTITA_CLIENT_CLI_LITERAL_H_

#include <string>
#include <string_view>

#include "kernels/tensor/tensor.h"

namespace partita::cli {

// With no dtype (kInvalid), the literal picks one as TensorFlow would: bool,
// int32, int64 if it must, float32, or string. For a string dtype, text that
// starts with neither a bracket nor a quote is one string as it stands.
absl::StatusOr<Tensor> ParseLiteral(std::string_view text, DType dtype);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_LITERAL_H_
