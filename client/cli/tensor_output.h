// Shows and saves the tensors of replies.

#ifndef PARTITA_CLIENT_CLI_TENSOR_OUTPUT_H_
#define PARTITA_CLIENT_CLI_TENSOR_OUTPUT_H_

#include <string>

#include "client/cli/output.h"
#include "partita/v1/partita.pb.h"

namespace partita::cli {

// Formats the whole tensor as a literal.
absl::StatusOr<std::string> FormatTensor(const v1::Tensor& message);
// Turns raw bytes into values, for JSON.
absl::Status MakeReadable(v1::Tensor& message);

absl::Status CheckNpyPath(const std::string& path);
// Writes a .npy file, says so, and leaves only the dtype and shape in the message.
absl::Status SaveTensor(const std::string& name, const std::string& path, v1::Tensor& message,
                        const Output& output);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_TENSOR_OUTPUT_H_
