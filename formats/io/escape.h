// Makes text that came from a caller safe to print.

#ifndef PARTITA_FORMATS_IO_ESCAPE_H_
#define PARTITA_FORMATS_IO_ESCAPE_H_

#include <string>
#include <string_view>

namespace partita {

// Escapes line ends, control characters and invalid UTF-8, so that the text stays on one line and
// cannot command a terminal.
std::string EscapeControls(std::string_view text);

// The same as a quoted JSON string.
std::string JsonString(std::string_view text);

}  // namespace partita

#endif  // PARTITA_FORMATS_IO_ESCAPE_H_
