#include "formats/bytes.h"

#include <utf8_validity.h>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_format.h"

namespace partita {

std::optional<uint64_t> ByteReader::Varint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

std::optional<std::string_view> ByteReader::Bytes(uint64_t count) {
  if (count > rest_.size()) return std::nullopt;
  const std::string_view bytes = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return bytes;
}

void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

uint32_t Crc32c(std::string_view bytes, uint32_t crc) {
  return static_cast<uint32_t>(absl::ExtendCrc32c(absl::crc32c_t{crc}, bytes));
}

uint32_t MaskCrc(uint32_t crc) { return std::rotr(crc, 15) + 0xa282ead8U; }

bool IsUtf8(std::string_view text) { return utf8_range::IsStructurallyValid(text); }

std::string ToUtf8(std::string_view text) {
  std::string clean;
  while (true) {
    const size_t valid = utf8_range::SpanStructurallyValid(text);
    clean += text.substr(0, valid);
    if (valid == text.size()) return clean;
    absl::StrAppendFormat(&clean, "\\x%02x", static_cast<uint8_t>(text[valid]));
    text.remove_prefix(valid + 1);
  }
}

}  // namespace partita
