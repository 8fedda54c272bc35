// Kernels for Multinomial, RandomShuffle, their stateless forms, and RandomIndexShuffle.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "kernels/cpu/common/copy_bytes.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/random/random_source.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// Turns logits into running sums of their weights. One that is not finite has no weight.
void AccumulateWeights(std::span<double> row) {
  double largest = std::numeric_limits<double>::lowest();
  for (const double logit : row) {
    PollInterrupt();
    if (std::isfinite(logit)) largest = std::max(largest, logit);
  }
  double total = 0;
  for (double& value : row) {
    PollInterrupt();
    if (std::isfinite(value)) total += std::exp(value - largest);
    value = total;
  }
}

// The rows consume the stream in order, as in TensorFlow on one thread.
absl::Status Multinomial(const RandomSource& source, KernelContext& context) {
  const Tensor& logits = context.input(0);
  Tensor& output = context.output(0);
  if (output.size() == 0) return absl::OkStatus();
  const int64_t rows = logits.dim(0);
  const int64_t classes = logits.dim(1);
  const int64_t samples = output.dim(1);
  ASSIGN_OR_RETURN(const Philox generator,
                   source.ForSamples(context, rows * CeilDiv(samples, 4) * 8));
  ASSIGN_OR_RETURN(const ConvertLoop widen, FindConvertLoop(logits.dtype(), DType::kFloat64));
  RETURN_IF_ERROR(context.RequireMemory(classes * context.runner().num_threads(), sizeof(double)));
  const RowLayout layout(logits, 1);
  context.ParallelFor(rows, 40 * (classes + samples), [&](int64_t begin, int64_t end) {
    // A block holds two samples.
    RandomWords words(generator.After(begin * samples / 2));
    if (begin * samples % 2 != 0) words.Uniform<double>();
    std::vector<double> sums(classes);
    for (int64_t row = begin; row < end; ++row) {
      widen(layout.Of(logits, row), sums.data(), classes);
      AccumulateWeights(sums);
      for (int64_t i = 0; i < samples; ++i) {
        PollInterrupt();
        const auto chosen = std::ranges::upper_bound(sums, words.Uniform<double>() * sums.back());
        SetIntegerAt(output, row * samples + i, chosen - sums.begin());
      }
    }
  });
  return absl::OkStatus();
}

absl::Status Shuffle(const RandomSource& source, KernelContext& context) {
  const Tensor& input = context.input(0);
  Tensor& output = context.output(0);
  if (input.size() <= 1 || input.dim(0) == 1) return context.SetOutput(0, input);
  const int64_t count = input.dim(0);
  ASSIGN_OR_RETURN(const Philox generator, source.ForWords(context, count - 1));
  ASSIGN_OR_RETURN(Tensor permutation, context.Allocate(DType::kInt64, {count}));
  const std::span<int64_t> order = permutation.mutable_values<int64_t>();
  InterruptibleFor(count, sizeof(int64_t), [&](int64_t begin, int64_t end) {
    std::iota(order.begin() + begin, order.begin() + end, begin);
  });
  RandomWords words(generator);
  for (int64_t i = 0; i + 1 < count; ++i) {
    PollInterrupt();
    std::swap(order[i], order[i + words.Next() % (count - i)]);
  }
  const RowLayout layout(input, 1);
  context.ParallelFor(count, 4 + CopyCost(layout.bytes), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) layout.Copy(input, order[i], output, i);
  });
  return absl::OkStatus();
}

// The Simon cipher of Beaulieu and others (2013), for words of any width up to 32 bits.
class Simon {
 public:
  Simon(const std::array<uint64_t, 3>& key, int word_bits, int64_t rounds)
      : bits_(word_bits), mask_((uint64_t{1} << word_bits) - 1) {
    for (const uint64_t word : key) round_keys_.push_back(word & mask_);
    uint64_t constants = 0x7369f885192c0ef5 & mask_;
    for (int64_t round = 3; round < rounds; ++round, constants >>= 1) {
      const uint64_t last = round_keys_.back();
      round_keys_.push_back((mask_ - 3) ^ (constants & 1) ^ round_keys_[round - 3] ^
                            RotateLeft(last, bits_ - 3) ^ RotateLeft(last, bits_ - 4));
    }
  }

  uint64_t Encrypt(uint64_t block) const {
    uint64_t left = (block >> bits_) & mask_;
    uint64_t right = block & mask_;
    for (size_t round = 0; round < round_keys_.size(); round += 2) {
      left ^= Mix(right) ^ round_keys_[round];
      right ^= Mix(left) ^ round_keys_[round + 1];
    }
    return left << bits_ | right;
  }

 private:
  uint64_t RotateLeft(uint64_t word, int places) const {
    return (word << places | word >> (bits_ - places)) & mask_;
  }
  uint64_t Mix(uint64_t word) const {
    return (RotateLeft(word, 1) & RotateLeft(word, 8)) ^ RotateLeft(word, 2);
  }

  int bits_;
  uint64_t mask_;
  absl::InlinedVector<uint64_t, 8> round_keys_;
};

// Cycle walking: encrypts until the result is in range, which must happen because the cipher is a
// permutation. The block's width is TensorFlow's, which lacks one bit if max_index is a large power
// of four.
uint64_t ShuffledIndex(uint64_t index, const std::array<uint64_t, 3>& key, uint64_t max_index,
                       int64_t rounds) {
  if (max_index == 0) return 0;
  const auto block_bits = static_cast<int>(std::ceil(std::log2(static_cast<double>(max_index))));
  const Simon cipher(key, std::max((block_bits + 1) / 2, 8), rounds);
  do {
    PollInterrupt(rounds);
    index = cipher.Encrypt(index);
  } while (index > max_index);
  return index;
}

absl::Status IndexShuffle(const int64_t& rounds, KernelContext& context) {
  const Tensor& indices = context.input(0);
  const Tensor& seeds = context.input(1);
  const Tensor& limits = context.input(2);
  const bool is_signed = kSignedTypes.contains(indices.dtype());
  ASSIGN_OR_RETURN(Tensor result, context.Allocate(DType::kUInt64, context.output(0).shape()));
  for (int64_t i = 0; i < result.size(); ++i) {
    PollInterrupt();
    const int64_t index = IntegerAt(indices, indices.rank() * i);
    const int64_t limit = IntegerAt(limits, limits.rank() * i);
    if ((is_signed && limit < 0) || static_cast<uint64_t>(index) > static_cast<uint64_t>(limit))
      return InvalidArgument("index ", index, " is not in [0, ", limit, "]");
    std::array<uint64_t, 3> key;
    for (int k = 0; k < 3; ++k) key[k] = IntegerAt(seeds, (seeds.rank() - 1) * i * 3 + k);
    result.mutable_data<uint64_t>()[i] = ShuffledIndex(index, key, limit, rounds);
  }
  ASSIGN_OR_RETURN(context.output(0), Convert(context.env(), result, indices.dtype()));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeIndexShuffle(const OpContext& op) {
  return MakeKernel(IndexShuffle, op.attrs().Int("rounds"));
}

}  // namespace

void AddRandomChoiceKernels(KernelRegistry& kernels) {
  for (const char* name : {"Multinomial", "StatelessMultinomial"})
    kernels.Add(name, WithRandomSource(Multinomial));
  for (const char* name : {"RandomShuffle", "StatelessShuffle"})
    kernels.Add(name, WithRandomSource(Shuffle));
  kernels.Add("RandomIndexShuffle", MakeIndexShuffle);
}

}  // namespace partita
