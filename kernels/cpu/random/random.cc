// Kernels for the uniform, normal and truncated normal ops, in their stateful and stateless forms.
// The 16-bit normal samples are drawn as float and rounded.

#include <algorithm>
#include <array>

#include "kernels/cpu/common/element_types.h"
#include "kernels/cpu/random/distributions.h"
#include "kernels/cpu/random/random_bits.h"
#include "kernels/cpu/random/random_source.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"

namespace partita {
namespace {

using AllFloatTypes = FloatTypes::With<Half, BFloat16>;
using WideIntegerTypes = IndexTypes::With<uint32_t, uint64_t>;

constexpr int kWordsPerBlock = 4;

template <typename T>
constexpr int64_t kSamplesPerBlock = kWordsPerBlock / kWordsPerSample<T>;

// Fills the output from the generator.
using Sampler = absl::Status (*)(Philox generator, KernelContext& context);

// Makes `count` samples, from sample `first` on. The words end on a whole block.
using ConvertWords = absl::FunctionRef<void(const uint32_t* words, int64_t first, int64_t count)>;

// Draws the words for the whole output, in chunks that stay in the first-level cache.
void DrawWords(Philox generator, int64_t samples_per_block, int64_t block_cost,
               KernelContext& context, ConvertWords convert) {
  constexpr int64_t kChunkBlocks = 256;
  const int64_t samples = context.output(0).size();
  const auto draw = [&](int64_t begin, int64_t end) {
    alignas(64) std::array<uint32_t, kChunkBlocks * kWordsPerBlock> words;
    for (int64_t block = begin; block < end; block += kChunkBlocks) {
      const int64_t blocks = std::min(kChunkBlocks, end - block);
      GenerateWords(generator.After(block), blocks, words.data());
      const int64_t first = block * samples_per_block;
      convert(words.data(), first, std::min(blocks * samples_per_block, samples - first));
    }
  };
  context.ParallelFor(CeilDiv(samples, samples_per_block), block_cost, draw);
}

// For distributions in which each sample is made from its own words alone.
template <typename T, typename Function>
absl::Status DrawEach(Philox generator, KernelContext& context, Function sample) {
  constexpr int64_t kBlockCost = 24;
  T* output = context.output(0).mutable_data<T>();
  DrawWords(generator, kSamplesPerBlock<T>, kBlockCost, context,
            [output, sample](const uint32_t* words, int64_t first, int64_t count) {
              for (int64_t i = 0; i < count; ++i) {
                output[first + i] = sample(words + i * kWordsPerSample<T>);
              }
            });
  return absl::OkStatus();
}

struct Uniform {
  using Types = AllFloatTypes;

  template <typename T>
  static absl::Status Draw(Philox generator, KernelContext& context) {
    return DrawEach<T>(generator, context,
                       [](const uint32_t* words) { return UniformSample<T>(words); });
  }
};

struct AnyInteger {
  using Types = WideIntegerTypes;

  template <typename T>
  static absl::Status Draw(Philox generator, KernelContext& context) {
    using Bits = std::make_unsigned_t<T>;
    return DrawEach<Bits>(generator, context,
                          [](const uint32_t* words) { return BitsSample<Bits>(words); });
  }
};

// Integers in the range that the last two inputs give.
struct BoundedInteger {
  using Types = WideIntegerTypes;

  template <typename T>
  static absl::Status Draw(Philox generator, KernelContext& context) {
    using Bits = std::make_unsigned_t<T>;
    const T low = context.input(context.num_inputs() - 2).scalar<T>();
    const T high = context.input(context.num_inputs() - 1).scalar<T>();
    if (low >= high) return InvalidArgument("minval ", low, " must be less than maxval ", high);
    const auto least = static_cast<Bits>(low);
    const Bits range = static_cast<Bits>(high) - least;
    return DrawEach<Bits>(generator, context, [least, range](const uint32_t* words) {
      return least + BitsSample<Bits>(words) % range;
    });
  }
};

constexpr int64_t kNormalBlockCost = 300;

struct Normal {
  using Types = AllFloatTypes;

  template <typename T>
  static absl::Status Draw(Philox generator, KernelContext& context) {
    T* output = context.output(0).mutable_data<T>();
    DrawWords(generator, kSamplesPerBlock<T>, kNormalBlockCost, context,
              [output](const uint32_t* words, int64_t first, int64_t count) {
                for (int64_t i = 0; i < count; i += 2) {
                  const auto pair = NormalPair<ArithmeticType<T>>(words + i * kWordsPerSample<T>);
                  output[first + i] = T(pair[0]);
                  if (i + 1 < count) output[first + i + 1] = T(pair[1]);
                }
              });
    return absl::OkStatus();
  }
};

// Rejection uses an unknown number of words, so each group of samples starts at
// a place of its own in the stream.
struct TruncatedNormal {
  using Types = AllFloatTypes;

  static constexpr int kLimit = 2;
  static constexpr int64_t kBlocksPerSample = 64;

  template <typename T>
  static void DrawGroup(Philox generator, std::span<T> group) {
    for (size_t done = 0;; generator = generator.After(1)) {
      const Philox::Block words = generator.Current();
      for (int word = 0; word < kWordsPerBlock; word += 2 * kWordsPerSample<T>) {
        for (const auto sample : NormalPair<ArithmeticType<T>>(&words[word])) {
          if (std::abs(sample) < kLimit) group[done++] = T(sample);
          if (done == group.size()) return;
        }
      }
    }
  }

  template <typename T>
  static absl::Status Draw(Philox generator, KernelContext& context) {
    constexpr int64_t kGroup = kSamplesPerBlock<T>;
    const std::span<T> output = context.output(0).mutable_values<T>();
    const int64_t count = std::ssize(output);
    context.ParallelFor(CeilDiv(count, kGroup), kNormalBlockCost, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin * kGroup; first < end * kGroup; first += kGroup) {
        DrawGroup(generator.After(first * kBlocksPerSample),
                  output.subspan(first, std::min(kGroup, count - first)));
      }
    });
    return absl::OkStatus();
  }
};

template <typename Distribution>
absl::StatusOr<Sampler> SamplerOf(DType dtype) {
  return Dispatch<typename Distribution::Types>(
      dtype, []<typename T>() -> Sampler { return Distribution::template Draw<T>; });
}

KernelFactory Draws(absl::StatusOr<Sampler> (*find_sampler)(DType)) {
  return [find_sampler](const OpContext& op) -> absl::StatusOr<Kernel> {
    ASSIGN_OR_RETURN(const Sampler sampler, find_sampler(op.output_dtype(0)));
    ASSIGN_OR_RETURN(const RandomSource source, RandomSource::Of(op));
    return [source, sampler](KernelContext& context) -> absl::Status {
      const int64_t samples = context.output(0).size();
      ASSIGN_OR_RETURN(const Philox generator, source.ForSamples(context, samples));
      return samples == 0 ? absl::OkStatus() : sampler(generator, context);
    };
  };
}

absl::Status Skip(const RandomSource& source, KernelContext& context) {
  return source.ForSamples(context, context.input(2).scalar<int64_t>()).status();
}

absl::Status GetKeyCounter(KernelContext& context) {
  const Philox generator = GeneratorOfSeed(context.input(0));
  *context.output(0).mutable_data<uint64_t>() = generator.key;
  auto* counter = context.output(1).mutable_data<uint64_t>();
  counter[0] = generator.counter_low;
  counter[1] = generator.counter_high;
  if (context.num_outputs() > 2) *context.output(2).mutable_data<int32_t>() = Philox::kAlgorithm;
  return absl::OkStatus();
}

absl::Status GetAlgorithm(KernelContext& context) {
  *context.output(0).mutable_data<int32_t>() = Philox::kAlgorithm;
  return absl::OkStatus();
}

}  // namespace

void AddRandomKernels(KernelRegistry& kernels) {
  for (const char* name :
       {"RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2", "StatefulUniform"}) {
    kernels.Add(name, Draws(SamplerOf<Uniform>));
  }
  for (const char* name : {"RandomUniformInt", "StatelessRandomUniformInt",
                           "StatelessRandomUniformIntV2", "StatefulUniformInt"}) {
    kernels.Add(name, Draws(SamplerOf<BoundedInteger>));
  }
  for (const char* name : {"NonDeterministicInts", "StatelessRandomUniformFullInt",
                           "StatelessRandomUniformFullIntV2", "StatefulUniformFullInt"}) {
    kernels.Add(name, Draws(SamplerOf<AnyInteger>));
  }
  for (const char* name : {"RandomStandardNormal", "StatelessRandomNormal",
                           "StatelessRandomNormalV2", "StatefulStandardNormalV2"}) {
    kernels.Add(name, Draws(SamplerOf<Normal>));
  }
  for (const char* name : {"TruncatedNormal", "StatelessTruncatedNormal",
                           "StatelessTruncatedNormalV2", "StatefulTruncatedNormal"}) {
    kernels.Add(name, Draws(SamplerOf<TruncatedNormal>));
  }

  kernels.Add("RngSkip", WithRandomSource(Skip));
  kernels.Add("StatelessRandomGetKeyCounter", GetKeyCounter);
  kernels.Add("StatelessRandomGetKeyCounterAlg", GetKeyCounter);
  kernels.Add("StatelessRandomGetAlg", GetAlgorithm);
}

}  // namespace partita
