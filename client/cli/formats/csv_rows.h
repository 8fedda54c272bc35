// Splits delimited text into rows of fields, with the quoting of RFC 4180 and any line ends.

#ifndef PARTITA_CLIENT_CLI_FORMATS_CSV_ROWS_H_
#define PARTITA_CLIENT_CLI_FORMATS_CSV_ROWS_H_

#include <string_view>
#include <vector>

#include "client/cli/formats/text_elements.h"

namespace partita {

// A row is never empty: a blank line is one empty field.
using CsvRow = std::vector<TextElement>;

// Splits the text from the offset `start` on. If the delimiter is a space, any run of spaces counts
// as one. With `of_numbers`, spaces around fields are dropped, and so are leading lines that start
// with "# ", in which numpy.savetxt writes its header.
absl::StatusOr<std::vector<CsvRow>> SplitCsv(std::string_view text, size_t start, char delimiter,
                                             bool of_numbers);

}  // namespace partita

#endif  // PARTITA_CLIENT_CLI_FORMATS_CSV_ROWS_H_
