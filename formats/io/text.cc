#include "formats/io/text.h"

#include <unicode/ucnv.h>
#include <unicode/utf8.h>
#include <utf8_validity.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// Returns nothing for malformed input, and for more than 1 GiB, since ICU counts in 32 bits.
std::optional<std::string> ConvertToUtf8(std::string_view bytes, const char* encoding) {
  if (bytes.size() > size_t{1} << 30) return std::nullopt;
  UErrorCode error = U_ZERO_ERROR;
  const icu::LocalUConverterPointer from(ucnv_open(encoding, &error));
  ucnv_setToUCallBack(from.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &error);
  // Each two bytes become at most three.
  std::string text(bytes.size() / 2 * 3 + 1, '\0');
  text.resize(ucnv_toAlgorithmic(UCNV_UTF8, from.getAlias(), text.data(),
                                 static_cast<int32_t>(text.size()), bytes.data(),
                                 static_cast<int32_t>(bytes.size()), &error));
  return U_SUCCESS(error) ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace

void AppendUtf8(uint32_t code, std::string& out) {
  std::array<char, U8_MAX_LENGTH> bytes{};
  size_t length = 0;
  U8_APPEND_UNSAFE(bytes, length, code);
  out.append(bytes.data(), length);
}

std::u32string CodePoints(std::string_view text) {
  std::u32string codes;
  for (size_t next = 0; next < text.size();) {
    UChar32 code = 0;
    U8_NEXT_UNSAFE(text, next, code);
    codes.push_back(code);
  }
  return codes;
}

// Windows PowerShell's `>` writes UTF-16 with a byte order mark.
std::string DecodeIfHasBom(std::string bytes) {
  const std::string_view head = std::string_view(bytes).substr(0, 4);
  int32_t mark_length = 0;
  UErrorCode error = U_ZERO_ERROR;
  const char* encoding = ucnv_detectUnicodeSignature(head.data(), static_cast<int32_t>(head.size()),
                                                     &mark_length, &error);
  // ICU knows other signatures too. That of UTF-7 is "+/v8", with which a token may start.
  const std::string_view name = encoding != nullptr ? encoding : "";
  if (!name.starts_with("UTF-16") && !name.starts_with("UTF-32")) return bytes;
  std::optional<std::string> text =
      ConvertToUtf8(std::string_view(bytes).substr(mark_length), encoding);
  return std::move(text).value_or(std::move(bytes));
}

std::string DecodeKnownText(std::string bytes) {
  bytes = DecodeIfHasBom(std::move(bytes));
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
    } else if (!U8_IS_TRAIL(text[i])) {
      ++column;
    }
  }
  return absl::StrCat("line ", line, ", column ", column);
}

}  // namespace partita
