// Reads the tensors that a command line names.

#ifndef PARTITA_CLIENT_CLI_TENSOR_INPUT_H_
#define PARTITA_CLIENT_CLI_TENSOR_INPUT_H_

#include <string>
#include <string_view>

#include "client/cli/formats/csv.h"

namespace partita::cli {

struct InputOptions {
  // One of npy, csv, json and bytes. If it is empty, the content and name of the file decide.
  std::string format;
  CsvOptions csv;
};

// The argument is a literal or @FILE. If `dtype` is kInvalid, it is inferred from the value. A CSV
// table always has two axes, so it is reshaped to `expected` where it fits that shape.
absl::StatusOr<Tensor> ReadTensor(std::string_view argument, DType dtype,
                                  const PartialShape& expected, const InputOptions& options);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_TENSOR_INPUT_H_
