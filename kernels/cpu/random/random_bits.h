// Philox's bits for CPU kernels: a SIMD generator, and the stream of a stateful op.

#ifndef PARTITA_KERNELS_CPU_RANDOM_RANDOM_BITS_H_
#define PARTITA_KERNELS_CPU_RANDOM_RANDOM_BITS_H_

#include <cstdint>

#include "kernels/framework/kernel.h"
#include "kernels/ops/random/philox.h"

namespace partita {

// Writes the four words of each of the next `blocks` blocks.
void GenerateWords(Philox generator, int64_t blocks, uint32_t* words);

// The stream of an op with kRandom, seeded by the attributes `seed` and `seed2` if it has them.
class StatefulGenerator {
 public:
  // The most blocks that one sample may use. TensorFlow skips as many, so later
  // runs of a seeded op agree with it too.
  static constexpr uint64_t kBlocksPerSample = 256;

  explicit StatefulGenerator(const OpContext& op);

  // Reserves a part of the stream that no other run gets.
  Philox ReserveBlocks(const KernelContext& context, uint64_t blocks) const {
    return start_.After(is_seeded_ ? context.ReserveInStream(blocks) : stream_->Reserve(blocks));
  }

 private:
  // The Operation owns the stream, and outlives its kernels.
  RandomStream* stream_;
  Philox start_;
  bool is_seeded_ = false;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_RANDOM_RANDOM_BITS_H_
