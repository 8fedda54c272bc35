// Where a random op's bits come from, and ways to read them one after another.

#ifndef PARTITA_KERNELS_CPU_RANDOM_RANDOM_SOURCE_H_
#define PARTITA_KERNELS_CPU_RANDOM_RANDOM_SOURCE_H_

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <utility>

#include "kernels/cpu/random/distributions.h"
#include "kernels/cpu/random/random_bits.h"
#include "kernels/framework/kernel.h"

namespace partita {

Philox GeneratorOfSeed(const Tensor& seed);

// Gives a random op its generator for each run. That comes from the inputs that CheckRandomSource
// has checked or, if the op has none of them, from the node's own stream.
class RandomSource {
 public:
  static absl::StatusOr<RandomSource> Of(const OpContext& op);

  // These return the generator for one run. A source with state advances by the given amount.
  absl::StatusOr<Philox> ForBlocks(KernelContext& context, uint64_t blocks) const {
    return take_(context, blocks);
  }
  absl::StatusOr<Philox> ForWords(KernelContext& context, int64_t words) const {
    return take_(context, CeilDiv(words, 4));
  }
  absl::StatusOr<Philox> ForSamples(KernelContext& context, uint64_t samples) const {
    return take_(context, samples * StatefulGenerator::kBlocksPerSample);
  }

 private:
  using Take = std::function<absl::StatusOr<Philox>(KernelContext&, uint64_t blocks)>;

  explicit RandomSource(Take take) : take_(std::move(take)) {}

  Take take_;
};

// Makes the factory of a kernel whose only parameter is its RandomSource.
KernelFactory WithRandomSource(absl::Status (*run)(const RandomSource&, KernelContext&));

// Reads a generator's 32-bit words in order.
class RandomWords {
 public:
  explicit RandomWords(Philox generator) : generator_(generator) {}

  uint32_t Next() {
    if (used_ == block_.size()) {
      block_ = generator_.NextBlock();
      used_ = 0;
    }
    return block_[used_++];
  }

  // A uniform sample in [0, 1).
  template <typename T>
  T Uniform() {
    return UniformSample<T>(WordsOf<T>().data());
  }

  // An unbiased sample in [0, limit), for uint32_t or uint64_t. The limit must be positive.
  template <typename T>
  T Below(T limit) {
    const T least = std::has_single_bit(limit) ? 0 : std::numeric_limits<T>::max() % limit + 1;
    while (true) {
      const T bits = BitsSample<T>(WordsOf<T>().data());
      if (bits >= least) return bits % limit;
    }
  }

 private:
  template <typename T>
  std::array<uint32_t, kWordsPerSample<T>> WordsOf() {
    std::array<uint32_t, kWordsPerSample<T>> words;
    for (uint32_t& word : words) word = Next();
    return words;
  }

  Philox generator_;
  Philox::Block block_{};
  size_t used_ = block_.size();
};

// A parameter of a distribution, converted to `dtype` and broadcast to `shape`.
absl::StatusOr<Tensor> ExpandParameter(const KernelContext& context, const Tensor& parameter,
                                       DType dtype, const Shape& shape);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_RANDOM_RANDOM_SOURCE_H_
