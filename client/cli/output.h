#ifndef PARTITA_CLIENT_CLI_OUTPUT_H_
#define PARTITA_CLIENT_CLI_OUTPUT_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/tensor/dtype.h"
#include "partita/v1/partita.pb.h"

namespace partita::cli {

// Writes a line, with control characters escaped: names come from other callers,
// and must not drive the terminal.
void PrintLine(std::string_view text);
void PrintError(std::string_view text);

// kInvalid if the message names none.
DType DTypeOf(v1::DataType dtype);
// Every element, as a literal.
absl::StatusOr<std::string> FormatTensor(const v1::Tensor& message);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_OUTPUT_H_
