// Reads the tensors that a command line names.

#ifndef PARTITA_CLIENT_CLI_TENSOR_INPUT_H_
#define PARTITA_CLIENT_CLI_TENSOR_INPUT_H_

#include <string>
#include <string_view>

#include "client/cli/formats/csv.h"

namespace partita::cli {

struct InputOptions {
  // npy, csv, json or bytes. Empty: the file's content and name decide.
  std::string format;
  CsvOptions csv;
};

// The argument is a literal or @FILE. With no dtype (kInvalid), the value picks one. A table
// has two axes, so it takes the shape that is `expected` where it fits that.
absl::StatusOr<Tensor> ReadTensor(std::string_view argument, DType dtype,
                                  const PartialShape& expected, const InputOptions& options);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_TENSOR_INPUT_H_
