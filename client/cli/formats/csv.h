// Reads CSV, and other delimited text, as a matrix.

#ifndef PARTITA_CLIENT_CLI_FORMATS_CSV_H_
#define PARTITA_CLIENT_CLI_FORMATS_CSV_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/tensor.h"

namespace partita {

// Ends an error whose cause may be decimal commas that were taken for delimiters.
inline constexpr std::string_view kDecimalCommaAdvice = "; for decimal commas, add --decimal ,";

// An option that is unset is inferred from the text. If the text can be read in two ways, the error
// names the flag of `partita` that settles it.
struct CsvOptions {
  std::optional<bool> has_header;
  // The number of rows in the header, not counting blank ones, or zero for one. With `columns`,
  // the count starts at the row that has their names.
  int header_rows = 0;
  std::optional<char> delimiter;
  std::optional<char> decimal_mark;
  // The names of the columns to take, in this order. Empty for all.
  std::vector<std::string> columns;
};

// Returns a tensor of shape [rows, columns]. If `dtype` is kInvalid, it is inferred from the
// fields.
absl::StatusOr<Tensor> ParseCsv(std::string_view text, DType dtype, const CsvOptions& options);

}  // namespace partita

#endif  // PARTITA_CLIENT_CLI_FORMATS_CSV_H_
