#include "formats/io/bytes.h"

#include <utf8_validity.h>

#include <array>
#include <cstring>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_format.h"
#include "google/protobuf/io/coded_stream.h"

namespace partita {

// Protobuf's reader is a stream object, which is too heavy to construct for each value.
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
  constexpr size_t kMaxVarintBytes = 10;
  std::array<uint8_t, kMaxVarintBytes> bytes{};
  const uint8_t* end =
      google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data());
  out.append(reinterpret_cast<const char*>(bytes.data()), end - bytes.data());
}

#ifdef __x86_64__
namespace {

// Abseil uses SSE4.2's CRC instruction only if Abseil itself was compiled for it. The instruction
// has a latency of three cycles, so three parts of the input are interleaved. The size must be a
// multiple of 24.
[[gnu::target("sse4.2")]] uint32_t Crc32cByInstruction(std::string_view bytes, uint32_t crc) {
  const size_t run = bytes.size() / 3;
  const auto word = [&](size_t offset) {
    uint64_t value = 0;
    std::memcpy(&value, bytes.data() + offset, sizeof(value));
    return value;
  };
  uint64_t first = ~crc;
  uint64_t second = UINT32_MAX;
  uint64_t third = UINT32_MAX;
  for (size_t i = 0; i < run; i += sizeof(uint64_t)) {
    first = __builtin_ia32_crc32di(first, word(i));
    second = __builtin_ia32_crc32di(second, word(run + i));
    third = __builtin_ia32_crc32di(third, word(2 * run + i));
  }
  const auto end = [](uint64_t state) { return absl::crc32c_t{~static_cast<uint32_t>(state)}; };
  return static_cast<uint32_t>(
      absl::ConcatCrc32c(absl::ConcatCrc32c(end(first), end(second), run), end(third), run));
}

}  // namespace
#endif

uint32_t Crc32c(std::string_view bytes, uint32_t crc) {
#ifdef __x86_64__
  // For shorter input, combining the three checksums costs more than the interleaving saves.
  constexpr size_t kLeastBytes = 4096;
  if (bytes.size() >= kLeastBytes && __builtin_cpu_supports("sse4.2")) {
    const size_t size = bytes.size() / 24 * 24;
    crc = Crc32cByInstruction(bytes.substr(0, size), crc);
    bytes.remove_prefix(size);
  }
#endif
  return static_cast<uint32_t>(absl::ExtendCrc32c(absl::crc32c_t{crc}, bytes));
}

uint32_t MaskCrc(uint32_t crc) { return std::rotr(crc, 15) + 0xa282ead8U; }

bool IsUtf8(std::string_view text) { return utf8_range::IsStructurallyValid(text); }

std::string EscapeInvalidUtf8(std::string_view text) {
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
