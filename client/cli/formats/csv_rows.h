// Splits delimited text into rows of fields.

#ifndef PARTITA_CLIENT_CLI_FORMATS_CSV_ROWS_H_
#define PARTITA_CLIENT_CLI_FORMATS_CSV_ROWS_H_

#include <string_view>
#include <vector>

#include "client/cli/formats/text_elements.h"

namespace partita {

// Never empty: a blank line is one empty field.
using CsvRow = std::vector<TextElement>;

// Splits the text from `start` on. A space as the delimiter stands for any run of them. Where
// the fields are numbers, spaces around them are dropped, as are first lines that start with "# ".
absl::StatusOr<std::vector<CsvRow>> SplitCsv(std::string_view text, size_t start, char delimiter,
                                             bool of_numbers);

}  // namespace partita

#endif  // PARTITA_CLIENT_CLI_FORMATS_CSV_ROWS_H_
