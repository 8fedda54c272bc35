#include "kernels/ops/text/murmur_hash.h"

#include "kernels/ops/text/hash_steps.h"

namespace partita {

uint64_t MurmurHash64(std::string_view bytes) {
  constexpr uint64_t kSeed = 0xdecafcaffe;
  uint64_t hash = kSeed ^ (bytes.size() * kMurmurMultiplier);
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) hash = MurmurAbsorb(hash, LeadingWord(bytes));
  if (!bytes.empty()) hash = (hash ^ LeadingWord(bytes)) * kMurmurMultiplier;
  return MurmurFinish(hash);
}

}  // namespace partita
