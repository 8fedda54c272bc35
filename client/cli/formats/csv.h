// A table of delimited text as a matrix.

#ifndef PARTITA_CLIENT_CLI_FORMATS_CSV_H_
#define PARTITA_CLIENT_CLI_FORMATS_CSV_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/tensor.h"

namespace partita {

// What is left out is worked out from the text. Where that would be a guess, the message names
// the flag of `partita` that settles it.
struct CsvOptions {
  std::optional<bool> has_header;
  // If it is not zero, the header is that many rows, not counting blank ones. With
  // `columns`, it starts at the row of their names.
  int header_rows = 0;
  std::optional<char> delimiter;
  std::optional<char> decimal_mark;
  // The names of the columns to take, in this order. Empty for all.
  std::vector<std::string> columns;
};

// Gives a tensor of [rows, columns]. With no dtype (kInvalid), the fields pick one.
absl::StatusOr<Tensor> ParseCsv(std::string_view text, DType dtype, const CsvOptions& options);

}  // namespace partita

#endif  // PARTITA_CLIENT_CLI_FORMATS_CSV_H_
