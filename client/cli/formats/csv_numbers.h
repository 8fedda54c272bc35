// Numbers as spreadsheets write them: 1,5 or 1,234.5.

#ifndef PARTITA_CLIENT_CLI_FORMATS_CSV_NUMBERS_H_
#define PARTITA_CLIENT_CLI_FORMATS_CSV_NUMBERS_H_

#include <optional>
#include <span>
#include <string_view>

#include "client/cli/formats/text_elements.h"

namespace partita {

// Gives the fields decimal points, and drops thousands separators. Unless `decimal_mark` is
// given, it fails where they could mean either of two numbers.
absl::Status NormalizeNumbers(std::string_view source, char delimiter,
                              std::optional<char> decimal_mark, std::span<TextElement> fields);

}  // namespace partita

#endif  // PARTITA_CLIENT_CLI_FORMATS_CSV_NUMBERS_H_
