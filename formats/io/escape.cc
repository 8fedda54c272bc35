#include "formats/io/escape.h"

#include "absl/strings/str_format.h"
#include "formats/io/bytes.h"
#include "formats/io/text.h"

namespace partita {
namespace {

// Whether some reader would take the character for the end of a line, or a terminal for a command.
bool IsUnsafe(char32_t code) {
  const bool is_separator_or_direction =
      (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return IsControl(code) || is_separator_or_direction;
}

std::string Escaped(std::string_view text, bool is_quoted) {
  std::string out;
  for (const char32_t code : CodePoints(EscapeInvalidUtf8(text))) {
    if (code == '\n' || code == '\r') {
      out += code == '\n' ? "\\n" : "\\r";
    } else if (IsUnsafe(code)) {
      absl::StrAppendFormat(&out, "\\u%04x", static_cast<uint32_t>(code));
    } else {
      if (is_quoted && (code == '"' || code == '\\')) out += '\\';
      AppendUtf8(code, out);
    }
  }
  return out;
}

}  // namespace

std::string EscapeControls(std::string_view text) { return Escaped(text, /*is_quoted=*/false); }

std::string JsonString(std::string_view text) {
  return '"' + Escaped(text, /*is_quoted=*/true) + '"';
}

}  // namespace partita
