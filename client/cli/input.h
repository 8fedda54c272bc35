// What the command reads from files and from its arguments.

#ifndef PARTITA_CLIENT_CLI_INPUT_H_
#define PARTITA_CLIENT_CLI_INPUT_H_

#include <string>
#include <string_view>

#include "kernels/tensor/tensor.h"

namespace partita::cli {

// "-" is standard input.
absl::StatusOr<std::string> ReadInput(const std::string& path);

// The text as UTF-8, if it was saved as UTF-16.
std::string DecodeText(std::string bytes);

// Tells a message in protobuf's text format from a binary one.
bool IsText(std::string_view bytes);

// A literal, or @FILE that holds one.
absl::StatusOr<Tensor> ReadTensor(std::string_view argument, DType dtype);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_INPUT_H_
