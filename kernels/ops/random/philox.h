// The Philox4x32-10 generator of Salmon, Moraes, Dror and Shaw (2011), seeded as
// TensorFlow seeds it.

#ifndef PARTITA_KERNELS_OPS_RANDOM_PHILOX_H_
#define PARTITA_KERNELS_OPS_RANDOM_PHILOX_H_

#include <array>
#include <cstdint>
#include <utility>

namespace partita {

// A position in a stream of 128-bit blocks. Any block can be computed without
// those before it, so a result does not depend on how the work is split.
struct Philox {
  using Block = std::array<uint32_t, 4>;

  static constexpr int kRounds = 10;
  static constexpr std::array<uint32_t, 2> kMultipliers = {0xD2511F53, 0xCD9E8D57};
  static constexpr std::array<uint32_t, 2> kKeySteps = {0x9E3779B9, 0xBB67AE85};
  // The values of a stateless op's `alg` input that select this generator.
  static constexpr int32_t kAlgorithm = 1;
  static constexpr int32_t kAnyAlgorithm = 3;

  // The start of the stream for the attributes `seed` and `seed2` of a stateful op.
  static constexpr Philox FromSeeds(uint64_t seed, uint64_t seed2) {
    return {.key = seed, .counter_high = seed2};
  }

  // Scrambles the seed of a stateless op, so that both halves affect the key.
  static constexpr Philox FromStatelessSeed(uint64_t first, uint64_t second) {
    constexpr uint64_t kScramblingKey = 0x02461e29'3ec8f720;
    const Block mixed = Philox{kScramblingKey, first, second}.Current();
    return {.key = JoinWords(mixed[0], mixed[1]), .counter_high = JoinWords(mixed[2], mixed[3])};
  }

  static constexpr uint64_t JoinWords(uint32_t low, uint32_t high) {
    return uint64_t{high} << 32 | low;
  }
  static constexpr uint32_t Low(uint64_t value) { return static_cast<uint32_t>(value); }
  static constexpr uint32_t High(uint64_t value) { return static_cast<uint32_t>(value >> 32); }

  constexpr Philox After(uint64_t blocks) const {
    const uint64_t low = counter_low + blocks;
    return {key, low, counter_high + (low < blocks ? 1 : 0)};
  }

  constexpr Block Current() const {
    Block words = {Low(counter_low), High(counter_low), Low(counter_high), High(counter_high)};
    uint32_t key0 = Low(key);
    uint32_t key1 = High(key);
    for (int round = 0; round < kRounds; ++round) {
      const uint64_t first = uint64_t{kMultipliers[0]} * words[0];
      const uint64_t second = uint64_t{kMultipliers[1]} * words[2];
      words = {High(second) ^ words[1] ^ key0, Low(second), High(first) ^ words[3] ^ key1,
               Low(first)};
      key0 += kKeySteps[0];
      key1 += kKeySteps[1];
    }
    return words;
  }

  // Returns the current block and advances to the next.
  constexpr Block NextBlock() { return std::exchange(*this, After(1)).Current(); }

  // The 32-bit word that lies `position` words ahead.
  constexpr uint32_t WordAt(uint64_t position) const {
    return After(position / 4).Current()[position % 4];
  }

  uint64_t key = 0;
  uint64_t counter_low = 0;
  uint64_t counter_high = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_RANDOM_PHILOX_H_
