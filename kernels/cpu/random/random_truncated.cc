// Kernels for ParameterizedTruncatedNormal and its stateless form, which draw normal samples
// between any two bounds by the rejection methods of Robert (1995).

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <optional>

#include "kernels/cpu/common/via_float.h"
#include "kernels/cpu/random/random_source.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/random/random.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

constexpr int kParameters = 4;
constexpr int kMostAttempts = 1000;
constexpr uint64_t kBlocksPerSample = kMostAttempts / 2;

template <typename T>
class BoundedNormal {
 public:
  BoundedNormal(T mean, T deviation, T low, T high, Philox& generator)
      : generator_(generator), mean_(mean), scale_(deviation) {
    // The distribution is mirrored so that the lower bound is finite and the upper is not below the
    // mean.
    if (std::isinf(low) || high < mean) {
      std::swap(low, high);
      scale_ = -deviation;
    }
    low_ = (low - mean) / scale_;
    high_ = (high - mean) / scale_;
    const T root = std::sqrt(low_ * low_ + 4);
    rate_ = (low_ + root) / 2;
    constexpr auto kWide = static_cast<T>(1.3);
    const T widest_for_uniform = 2 * std::exp(T{0.5} + low_ * (low_ - root) / 4) / (low_ + root);
    if ((low_ < -kWide && high_ >= 0) || (high_ > kWide && low_ <= 0)) {
      propose_ = &BoundedNormal::ProposeNormals;
    } else if (high_ - low_ < widest_for_uniform) {
      propose_ = &BoundedNormal::ProposeUniforms;
    } else {
      propose_ = &BoundedNormal::ProposeExponentials;
    }
  }

  // Returns nullopt if every attempt is rejected.
  std::optional<T> Draw() {
    for (int attempt = 0; used_ == count_; ++attempt) {
      PollInterrupt();
      if (attempt == kMostAttempts) return std::nullopt;
      used_ = count_ = 0;
      (this->*propose_)();
    }
    return accepted_[used_++] * scale_ + mean_;
  }

 private:
  static constexpr int kPerBlock = 4 / kWordsPerSample<T>;

  static T UniformAt(const Philox::Block& words, int i) {
    return UniformSample<T>(&words[i * kWordsPerSample<T>]);
  }

  void ProposeNormals() {
    const Philox::Block words = generator_.NextBlock();
    for (int i = 0; i < kPerBlock; i += 2) {
      for (const T z : NormalPair<T>(&words[i * kWordsPerSample<T>])) {
        if (z >= low_ && z <= high_) accepted_[count_++] = z;
      }
    }
  }

  void ProposeUniforms() {
    const Philox::Block places = generator_.NextBlock();
    const Philox::Block heights = generator_.NextBlock();
    const T peak = std::max<T>(low_, 0);
    for (int i = 0; i < kPerBlock; ++i) {
      const T z = UniformAt(places, i) * (high_ - low_) + low_;
      if (UniformAt(heights, i) <= std::exp((peak * peak - z * z) / 2)) accepted_[count_++] = z;
    }
  }

  void ProposeExponentials() {
    const Philox::Block words = generator_.NextBlock();
    for (int i = 0; i < kPerBlock; i += 2) {
      const T z = low_ - std::log(UniformAt(words, i)) / rate_;
      const T distance = low_ < rate_ ? rate_ - z : low_ - rate_;
      if (UniformAt(words, i + 1) <= std::exp(-distance * distance / 2) && z < high_)
        accepted_[count_++] = z;
    }
  }

  Philox& generator_;
  T mean_;
  T scale_;
  // The bounds, for a standard normal.
  T low_;
  T high_;
  T rate_;
  void (BoundedNormal::*propose_)();
  std::array<T, kPerBlock> accepted_{};
  int count_ = 0;
  int used_ = 0;
};

// The output is drawn in runs of samples that share their parameters.
struct Runs {
  RandomSource source;
  // The shape of the parameters, which have one element in all or one for each run.
  Shape shape;
  int64_t length = 0;
  // Whether the samples of different runs alternate in the output, rather than each run being
  // contiguous.
  bool are_interleaved = false;
};

using Parameters = std::array<Tensor, kParameters>;

template <typename T>
absl::Status CheckParameters(const Parameters& parameters) {
  const auto& [means, deviations, lows, highs] = parameters;
  for (int64_t i = 0; i < means.size(); ++i) {
    PollInterrupt();
    const T deviation = deviations.data<T>()[i];
    const T low = lows.data<T>()[i];
    const T high = highs.data<T>()[i];
    if (!(deviation > 0))
      return InvalidArgument("the standard deviation is ", deviation, ", but must be positive");
    if (!(low < high) || (std::isinf(low) && std::isinf(high)))
      return InvalidArgument("the bounds ", low, " and ", high, " must ascend, and one be finite");
  }
  return absl::OkStatus();
}

// Draws the samples in [begin, end) of the runs laid end to end. False if one cannot be had.
template <typename T>
bool DrawRange(const Runs& runs, const Parameters& parameters, Philox generator, int64_t begin,
               int64_t end, T* output) {
  const int64_t count = runs.shape.num_elements();
  for (int64_t place = begin; place < end;) {
    const int64_t run = place / runs.length;
    const auto parameter = [&](int which) { return parameters[which].data<T>()[run % count]; };
    BoundedNormal<T> normal(parameter(0), parameter(1), parameter(2), parameter(3), generator);
    for (; place < std::min(end, (run + 1) * runs.length); ++place) {
      const std::optional<T> sample = normal.Draw();
      if (!sample) return false;
      output[runs.are_interleaved ? place % runs.length * count + run : place] = *sample;
    }
  }
  return true;
}

// Each chunk starts at its own position in the stream. The first chunk therefore matches what
// TensorFlow gives on one thread.
template <typename T>
absl::Status DrawRuns(const Runs& runs, KernelContext& context) {
  constexpr int64_t kChunk = 4096;
  const int64_t samples = context.output(0).size();
  if (samples == 0) return absl::OkStatus();
  Parameters parameters;
  for (int i = 0; i < kParameters; ++i) {
    const Tensor& input = context.input(context.num_inputs() - kParameters + i);
    ASSIGN_OR_RETURN(parameters[i], ExpandParameter(context, input, kDTypeOf<T>, runs.shape));
  }
  RETURN_IF_ERROR(CheckParameters<T>(parameters));
  const uint64_t blocks = CeilDiv(samples, runs.length) * (runs.length + 3) * kBlocksPerSample;
  ASSIGN_OR_RETURN(const Philox generator, runs.source.ForBlocks(context, blocks));
  std::atomic<bool> failed = false;
  context.ParallelFor(CeilDiv(samples, kChunk), 100 * kChunk, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * kChunk; first < end * kChunk && !failed; first += kChunk) {
      if (!DrawRange(runs, parameters, generator.After(first * kBlocksPerSample), first,
                     std::min(first + kChunk, samples), context.output(0).mutable_data<T>())) {
        failed = true;
      }
    }
  });
  if (failed) return InvalidArgument("no sample between the bounds can be found for this mean");
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeTruncatedNormal(const OpContext& op) {
  constexpr int64_t kLengthWithScalars = 100;
  const int first = op.num_inputs() - kParameters;
  const Shape& output = op.output_shape(0);
  ASSIGN_OR_RETURN(RandomSource source, RandomSource::Of(op));
  ASSIGN_OR_RETURN(const Shape shape, ShapeOfParameters(op, first));
  Runs runs{std::move(source), shape};
  if (PositionOfInput(op, "seed")) {
    runs.length = output.Product(0, output.rank() - shape.rank());
    runs.are_interleaved = true;
  } else if (shape.num_elements() == 1 && op.rank(first + 2) == 0 && op.rank(first + 3) == 0) {
    runs.length = kLengthWithScalars;
  } else {
    runs.length = output.Product(1, output.rank());
  }
  return Dispatch<FloatTypes>(op.output_dtype(0),
                              [&]<typename T>() { return MakeKernel(DrawRuns<T>, runs); });
}

}  // namespace

void AddRandomTruncatedKernels(KernelRegistry& kernels) {
  for (const char* name : {"ParameterizedTruncatedNormal", "StatelessParameterizedTruncatedNormal"})
    kernels.Add(name, ViaFloat(MakeTruncatedNormal));
}

}  // namespace partita
