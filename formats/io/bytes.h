// Little-endian integers, varints and checksums, as TensorFlow's files use them.

#ifndef PARTITA_FORMATS_IO_BYTES_H_
#define PARTITA_FORMATS_IO_BYTES_H_

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace partita {

static_assert(std::endian::native == std::endian::little,
              "tensors are stored as they lie in memory");

// Reads values from the front of a byte string. Each method returns nullopt if the bytes run out.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::optional<uint64_t> Varint();
  std::optional<std::string_view> Bytes(uint64_t count);

  template <typename T>
  std::optional<T> Fixed() {
    const std::optional<std::string_view> bytes = Bytes(sizeof(T));
    if (!bytes) return std::nullopt;
    T value;
    std::memcpy(&value, bytes->data(), bytes->size());
    return value;
  }

 private:
  std::string_view rest_;
};

void AppendVarint(uint64_t value, std::string& out);

template <typename T>
void AppendFixed(T value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

// Returns the CRC-32C of `bytes`, continuing from `crc`.
uint32_t Crc32c(std::string_view bytes, uint32_t crc = 0);
// Returns the masked form in which TensorFlow and LevelDB store a CRC.
uint32_t MaskCrc(uint32_t crc);

bool IsUtf8(std::string_view text);
// Returns the text with each byte that is not valid UTF-8 written as \xNN.
std::string EscapeInvalidUtf8(std::string_view text);

}  // namespace partita

#endif  // PARTITA_FORMATS_IO_BYTES_H_
