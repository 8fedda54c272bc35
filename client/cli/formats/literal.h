// Tensors as people type them, and as JSON arrays: 3.5, [[1, 2], [3, 4]], ["a", "b"], true.

#ifndef PARTITA_CLIENT_CLI_FORMATS_LITERAL_H_
#define PARTITA_CLIENT_CLI_FORMATS_LITERAL_H_

#include <string_view>

#include "tensor/tensor.h"

namespace partita {

// If `dtype` is kInvalid, it is inferred as TensorFlow would infer it. For the string dtype, text
// that starts with neither a bracket nor a quote is taken whole as one string.
absl::StatusOr<Tensor> ParseLiteral(std::string_view text, DType dtype);

}  // namespace partita

#endif  // PARTITA_CLIENT_CLI_FORMATS_LITERAL_H_
