#include "kernels/cpu/random/random_bits.h"

#include <algorithm>

#include "kernels/cpu/simd/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/random/random_bits.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Each word of a block has a 64-bit lane, in which its product fits. Only the
// low half of a lane counts.
using Lanes = hn::ScalableTag<uint64_t>;
using Vector = hn::Vec<Lanes>;

HWY_INLINE Vector Multiply(Vector words, uint32_t factor) {
  const hn::Repartition<uint32_t, Lanes> halves;
  return hn::MulEven(hn::BitCast(halves, words), hn::Set(halves, factor));
}

HWY_INLINE void Round(Vector key0, Vector key1, Vector& word0, Vector& word1, Vector& word2,
                      Vector& word3) {
  const Vector first = Multiply(word0, Philox::kMultipliers[0]);
  const Vector second = Multiply(word2, Philox::kMultipliers[1]);
  word0 = hn::Xor(hn::ShiftRight<32>(second), hn::Xor(word1, key0));
  word1 = second;
  word2 = hn::Xor(hn::ShiftRight<32>(first), hn::Xor(word3, key1));
  word3 = first;
}

HWY_INLINE void StoreBlocks(Vector word0, Vector word1, Vector word2, Vector word3,
                            uint32_t* words) {
  const Lanes lanes;
  const Vector low_half = hn::Set(lanes, uint64_t{0xffffffff});
  const Vector front = hn::OrAnd(hn::ShiftLeft<32>(word1), word0, low_half);
  const Vector back = hn::OrAnd(hn::ShiftLeft<32>(word3), word2, low_half);
  const hn::Repartition<uint32_t, Lanes> halves;
  hn::StoreU(hn::BitCast(halves, hn::InterleaveWholeLower(lanes, front, back)), halves, words);
  hn::StoreU(hn::BitCast(halves, hn::InterleaveWholeUpper(lanes, front, back)), halves,
             words + hn::Lanes(halves));
}

// Generates as many blocks as fill whole vectors, and returns their number. The low half of the
// counter must not wrap.
int64_t GenerateVectors(const Philox& generator, int64_t blocks, uint32_t* words) {
  const Lanes lanes;
  const auto count = static_cast<int64_t>(hn::Lanes(lanes));
  const Vector key_step0 = hn::Set(lanes, Philox::kKeySteps[0]);
  const Vector key_step1 = hn::Set(lanes, Philox::kKeySteps[1]);
  int64_t done = 0;
  // Two sets of blocks hide each other's latency.
  for (; done + 2 * count <= blocks; done += 2 * count) {
    Vector a0 = hn::Add(hn::Iota(lanes, 0), hn::Set(lanes, generator.counter_low + done));
    Vector a1 = hn::ShiftRight<32>(a0);
    Vector a2 = hn::Set(lanes, generator.counter_high);
    Vector a3 = hn::ShiftRight<32>(a2);
    Vector b0 = hn::Add(a0, hn::Set(lanes, count));
    Vector b1 = hn::ShiftRight<32>(b0);
    Vector b2 = a2;
    Vector b3 = a3;
    Vector key0 = hn::Set(lanes, generator.key);
    Vector key1 = hn::ShiftRight<32>(key0);
#pragma GCC unroll 10
    for (int round = 0; round < Philox::kRounds; ++round) {
      Round(key0, key1, a0, a1, a2, a3);
      Round(key0, key1, b0, b1, b2, b3);
      key0 = hn::Add(key0, key_step0);
      key1 = hn::Add(key1, key_step1);
    }
    StoreBlocks(a0, a1, a2, a3, words + 4 * done);
    StoreBlocks(b0, b1, b2, b3, words + 4 * (done + count));
  }
  return done;
}

}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {

HWY_EXPORT(GenerateVectors);

void GenerateWords(Philox generator, int64_t blocks, uint32_t* words) {
  const bool wraps = generator.After(blocks).counter_high != generator.counter_high;
  int64_t done = wraps ? 0 : HWY_DYNAMIC_DISPATCH(GenerateVectors)(generator, blocks, words);
  for (; done < blocks; ++done)
    std::ranges::copy(generator.After(done).Current(), words + 4 * done);
}

StatefulGenerator::StatefulGenerator(const OpContext& op)
    : stream_(op.operation().random_stream.get()) {
  if (op.attrs().Has("seed"))
    start_ = Philox::FromSeeds(op.attrs().Int("seed"), op.attrs().Int("seed2"));
  is_seeded_ = start_.key != 0 || start_.counter_high != 0;
  if (!is_seeded_) start_ = Philox::FromSeeds(stream_->seed(), stream_->seed2());
}

}  // namespace partita
#endif  // HWY_ONCE
