// Decodes text files as editors, shells and spreadsheets save them.

#ifndef PARTITA_FORMATS_IO_TEXT_H_
#define PARTITA_FORMATS_IO_TEXT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace partita {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
// Ends an error about zero bytes in text.
inline constexpr std::string_view kByteOrderMarkAdvice =
    "; UTF-16 and UTF-32 must be well-formed and start with a byte order mark";

void AppendUtf8(uint32_t code, std::string& out);
// Splits text into code points. The text must be valid UTF-8.
std::u32string CodePoints(std::string_view text);

// Converts to UTF-8 if a byte order mark says that the bytes are UTF-16 or UTF-32. Malformed text
// and any other bytes are returned unchanged, so this is safe for a file that may be binary.
std::string DecodeIfHasBom(std::string bytes);
// The same for bytes that are known to be text. It also drops the mark of UTF-8.
std::string DecodeKnownText(std::string bytes);
// Like DecodeKnownText, and also turns every kind of line end into a line feed.
std::string DecodeLines(std::string bytes);

// Whether it is a C0 or C1 control character, or DEL. Terminals act on all of these.
constexpr bool IsControl(uint32_t code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

// Whether the only control characters are white space.
bool IsText(std::string_view bytes);

// The error gives the line and column of the first byte that is not valid UTF-8.
absl::Status CheckUtf8(std::string_view text);

// Describes an offset as, for example, "line 3, column 7". Columns count characters, not bytes.
std::string PlaceIn(std::string_view text, size_t offset);

}  // namespace partita

#endif  // PARTITA_FORMATS_IO_TEXT_H_
