// Text files as editors, shells and spreadsheets save them.

#ifndef PARTITA_FORMATS_IO_TEXT_H_
#define PARTITA_FORMATS_IO_TEXT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace partita {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

void AppendUtf8(uint32_t code, std::string& out);
// The text must be UTF-8.
std::u32string CodePoints(std::string_view text);

// The text as UTF-8, if a byte order mark says that it is UTF-16 or UTF-32. Other bytes stay
// as they are.
std::string DecodeText(std::string bytes);
// For bytes that must be text: also knows those encodings with no mark, and drops a UTF-8 one.
std::string DecodeKnownText(std::string bytes);
// The same, with every kind of line end made a line feed.
std::string DecodeLines(std::string bytes);

// Those of ASCII, and the ones after it that terminals obey too.
constexpr bool IsControl(uint32_t code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

// Whether the only control characters are white space.
bool IsText(std::string_view bytes);

// A failure gives the place of the first byte that is not UTF-8.
absl::Status CheckUtf8(std::string_view text);

// Such as "line 3, column 7". Columns count characters.
std::string PlaceIn(std::string_view text, size_t offset);

}  // namespace partita

#endif  // PARTITA_FORMATS_IO_TEXT_H_
