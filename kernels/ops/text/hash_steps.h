// Steps that TensorFlow's hash functions have in common.

#ifndef PARTITA_KERNELS_OPS_TEXT_HASH_STEPS_H_
#define PARTITA_KERNELS_OPS_TEXT_HASH_STEPS_H_

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace partita {

static_assert(std::endian::native == std::endian::little);

inline constexpr uint64_t kMurmurMultiplier = 0xc6a4a7935bd1e995;

// The little-endian Word at `offset`, which must lie wholly within the bytes.
template <typename Word = uint64_t>
uint64_t LoadWord(std::string_view bytes, size_t offset) {
  Word word = 0;
  std::memcpy(&word, &bytes[offset], sizeof(word));
  return word;
}

// The first eight bytes as a little-endian number. Bytes past the end count as zero.
inline uint64_t LeadingWord(std::string_view bytes) {
  uint64_t word = 0;
  bytes.copy(reinterpret_cast<char*>(&word), sizeof(word));
  return word;
}

inline uint64_t ShiftMix(uint64_t value) { return value ^ (value >> 47); }

// MurmurHash64A's step, which takes one more word into a hash.
inline uint64_t MurmurAbsorb(uint64_t hash, uint64_t word) {
  return (hash ^ (ShiftMix(word * kMurmurMultiplier) * kMurmurMultiplier)) * kMurmurMultiplier;
}

// MurmurHash64A's last step, which makes every bit of the result depend on every bit of `hash`.
inline uint64_t MurmurFinish(uint64_t hash) { return ShiftMix(ShiftMix(hash) * kMurmurMultiplier); }

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_TEXT_HASH_STEPS_H_
