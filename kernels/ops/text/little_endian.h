#ifndef PARTITA_KERNELS_OPS_TEXT_LITTLE_ENDIAN_H_
#define PARTITA_KERNELS_OPS_TEXT_LITTLE_ENDIAN_H_

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace partita {

// The first eight bytes as a number. Bytes past the end count as zero.
inline uint64_t LeadingWord(std::string_view bytes) {
  static_assert(std::endian::native == std::endian::little);
  std::array<char, sizeof(uint64_t)> word{};
  bytes.copy(word.data(), word.size());
  return std::bit_cast<uint64_t>(word);
}

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_TEXT_LITTLE_ENDIAN_H_
