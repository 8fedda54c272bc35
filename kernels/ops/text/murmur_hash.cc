#include "kernels/ops/text/murmur_hash.h"

#include "kernels/ops/text/little_endian.h"

namespace partita {

uint64_t MurmurHash64(std::string_view bytes) {
  constexpr uint64_t kSeed = 0xdecafcaffe;
  constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t value) { return value ^ (value >> 47); };
  uint64_t hash = kSeed ^ (bytes.size() * kMultiplier);
  for (; bytes.size() >= 8; bytes.remove_prefix(8))
    hash = (hash ^ (fold(LeadingWord(bytes) * kMultiplier) * kMultiplier)) * kMultiplier;
  if (!bytes.empty()) hash = (hash ^ LeadingWord(bytes)) * kMultiplier;
  return fold(fold(hash) * kMultiplier);
}

}  // namespace partita
