#include "server/rpc/json/cursor.h"

#include <charconv>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "formats/text.h"
#include "kernels/tensor/errors.h"

namespace partita {
namespace {

// Takes \uXXXX.
uint32_t TakeCodeUnit(std::string_view& text) {
  uint32_t code = 0;
  std::from_chars(text.data() + 2, text.data() + 6, code, 16);
  text.remove_prefix(6);
  return code;
}

std::string Unescape(std::string_view text) {
  constexpr std::string_view kLetters = "bfnrt";
  constexpr std::string_view kControls = "\b\f\n\r\t";
  std::string plain;
  plain.reserve(text.size());
  for (size_t at = 0; (at = text.find('\\')) != std::string_view::npos;) {
    plain += text.substr(0, at);
    text.remove_prefix(at);
    if (text[1] == 'u') {
      uint32_t code = TakeCodeUnit(text);
      if (code >= 0xd800 && code <= 0xdbff)
        code = 0x10000 + ((code - 0xd800) << 10) + (TakeCodeUnit(text) - 0xdc00);
      AppendUtf8(code, plain);
    } else {
      const size_t letter = kLetters.find(text[1]);
      plain += letter == std::string_view::npos ? text[1] : kControls[letter];
      text.remove_prefix(2);
    }
  }
  plain += text;
  return plain;
}

}  // namespace

std::string_view JsonCursor::TypeName() const {
  switch (type()) {
    case Type::kNull:
      return "Null";
    case Type::kBool:
      return *at_ == 't' ? "True" : "False";
    case Type::kNumber:
      return "Number";
    case Type::kString:
      return "String";
    case Type::kList:
      return "Array";
    case Type::kObject:
      break;
  }
  return "Object";
}

std::string_view JsonCursor::TakeEscapedString() {
  const std::string_view rest(at_ + 1, end_);
  for (size_t quote = rest.find('"');; quote = rest.find('"', quote + 1)) {
    size_t backslashes = 0;
    while (backslashes < quote && rest[quote - backslashes - 1] == '\\') ++backslashes;
    if (backslashes % 2 != 0) continue;
    at_ += quote + 2;
    return rest.substr(0, quote);
  }
}

std::string JsonCursor::TakeString() {
  const std::string_view text = TakeEscapedString();
  return absl::StrContains(text, '\\') ? Unescape(text) : std::string(text);
}

std::string JsonCursor::TakeKey() {
  std::string key = TakeString();
  SkipSpace();
  ++at_;
  // CheckJsonObject reports a key before it has seen whether anything follows.
  while (at_ != end_ && IsJsonSpace(*at_)) ++at_;
  return key;
}

bool JsonCursor::TakeBool() {
  const bool value = *at_ == 't';
  at_ += value ? 4 : 5;
  return value;
}

JsonCursor::Number JsonCursor::TakeNumber() {
  const char* start = at_;
  const char* digits = start + (*start == '-' ? 1 : 0);
  at_ = digits;
  while (absl::ascii_isdigit(*at_)) ++at_;
  if (at_ != digits && *at_ != '.' && *at_ != 'e' && *at_ != 'E') {
    if (int64_t value = 0; std::from_chars(start, at_, value).ec == std::errc()) return value;
    if (uint64_t value = 0; std::from_chars(start, at_, value).ec == std::errc()) return value;
  }
  double value = 0;
  const std::from_chars_result read = std::from_chars(start, end_, value);
  at_ = read.ptr;
  // Abseil rounds what is out of range to zero or infinity.
  if (read.ec != std::errc()) std::ignore = absl::SimpleAtod(std::string_view(start, at_), &value);
  return value;
}

void JsonCursor::Skip() {
  if (type() != Type::kString && type() != Type::kList && type() != Type::kObject) {
    while (*at_ != ',' && *at_ != ']' && *at_ != '}') ++at_;
    return;
  }
  int64_t depth = 0;
  do {
    if (*at_ == '"') {
      TakeEscapedString();
      continue;
    }
    const char mark = *at_++;
    if (mark == '[' || mark == '{') ++depth;
    if (mark == ']' || mark == '}') --depth;
  } while (depth > 0);
}

bool JsonCursor::IsBase64() const {
  if (type() != Type::kObject) return false;
  JsonCursor ahead = *this;
  ahead.Enter();
  if (!ahead.Next() || ahead.TakeKey() != "b64" || ahead.type() != Type::kString) return false;
  ahead.TakeEscapedString();
  return !ahead.Next();
}

absl::StatusOr<std::string> JsonCursor::TakeBytes() {
  if (type() == Type::kString) return TakeString();
  Enter();
  Next();
  TakeKey();
  std::string_view text = TakeEscapedString();
  Next();
  // It may be a large image, so it is copied only if it must be.
  std::string plain;
  if (absl::StrContains(text, '\\')) text = plain = Unescape(text);
  std::string bytes;
  if (absl::Base64Unescape(text, &bytes) || absl::WebSafeBase64Unescape(text, &bytes)) return bytes;
  return InvalidArgument("a \"b64\" string is not base64 (Unable to base64 decode)");
}

}  // namespace partita
