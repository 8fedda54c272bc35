#include "formats/io/text.h"

#include <utf8_validity.h>

#include <algorithm>
#include <array>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tensor/errors.h"

namespace partita {
namespace {

constexpr uint32_t kMarkCode = 0xfeff;
constexpr uint32_t kReplacementCode = 0xfffd;

struct WideEncoding {
  size_t width;
  bool is_big_endian;

  // A unit that is cut short is no character.
  uint32_t UnitAt(std::string_view bytes, size_t offset) const {
    if (offset + width > bytes.size()) return kReplacementCode;
    uint32_t unit = 0;
    for (size_t i = 0; i < width; ++i)
      unit = unit << 8 | static_cast<uint8_t>(bytes[offset + (is_big_endian ? i : width - 1 - i)]);
    return unit;
  }

  std::string Decode(std::string_view bytes) const {
    std::string text;
    for (size_t i = 0; i < bytes.size(); i += width) {
      uint32_t code = UnitAt(bytes, i);
      const bool starts_pair = code >> 10 == 0x36 && UnitAt(bytes, i + width) >> 10 == 0x37;
      if (starts_pair) {
        i += width;
        code = 0x10000 + ((code & 0x3ff) << 10 | (UnitAt(bytes, i) & 0x3ff));
      }
      AppendUtf8(code > 0x10ffff ? kReplacementCode : code, text);
    }
    return text;
  }
};

// UTF-32 comes first, since its little-endian mark starts with that of UTF-16.
constexpr std::array<WideEncoding, 4> kWideEncodings = {
    {{4, false}, {4, true}, {2, false}, {2, true}}};

bool StartsCharacter(char c) { return (c & 0xc0) != 0x80; }

}  // namespace

void AppendUtf8(uint32_t code, std::string& out) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const int trailing = 1 + static_cast<int>(code >= 0x800) + static_cast<int>(code >= 0x10000);
  out += static_cast<char>((0xff80U >> trailing) | (code >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i)
    out += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

std::u32string CodePoints(std::string_view text) {
  std::u32string codes;
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    if (StartsCharacter(c)) {
      codes.push_back(byte & (0x7f >> std::countl_one(byte)));
    } else {
      codes.back() = codes.back() << 6 | (byte & 0x3f);
    }
  }
  return codes;
}

// Windows PowerShell's `>` writes UTF-16 with a byte order mark.
std::string DecodeText(std::string bytes) {
  for (const WideEncoding& encoding : kWideEncodings) {
    if (encoding.UnitAt(bytes, 0) == kMarkCode)
      return encoding.Decode(std::string_view(bytes).substr(encoding.width));
  }
  return bytes;
}

std::string DecodeKnownText(std::string bytes) {
  bytes = DecodeText(std::move(bytes));
  for (const WideEncoding& encoding : kWideEncodings) {
    const uint32_t first = encoding.UnitAt(bytes, 0);
    if (first > 0 && first <= 0xff) return encoding.Decode(bytes);
  }
  while (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());
  return bytes;
}

std::string DecodeLines(std::string bytes) {
  return absl::StrReplaceAll(DecodeKnownText(std::move(bytes)), {{"\r\n", "\n"}, {"\r", "\n"}});
}

// A binary protobuf message always has control bytes: they are its fields' tags.
bool IsText(std::string_view bytes) {
  return std::ranges::none_of(
      bytes, [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
}

absl::Status CheckUtf8(std::string_view text) {
  const size_t valid = utf8_range::SpanStructurallyValid(text);
  if (valid == text.size()) return absl::OkStatus();
  return InvalidArgument(PlaceIn(text, valid), ": this is not UTF-8 text; save the file as UTF-8");
}

std::string PlaceIn(std::string_view text, size_t offset) {
  int64_t line = 1;
  int64_t column = 1;
  for (size_t i = 0; i < offset; ++i) {
    if (text[i] == '\n' || (text[i] == '\r' && !text.substr(i).starts_with("\r\n"))) {
      ++line;
      column = 1;
    } else if (StartsCharacter(text[i])) {
      ++column;
    }
  }
  return absl::StrCat("line ", line, ", column ", column);
}

}  // namespace partita
