// Kernels for LRN and LRNGrad. Local response normalization is y = x * norm^-beta, where norm is
// bias plus alpha times the sum of the squares of the neighbouring channels.

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/cpu/common/via_float.h"
#include "kernels/framework/kernel.h"

namespace partita {
namespace {

struct ResponseNorm {
  int64_t channels;
  // The radius is less than `channels`.
  int64_t radius;
  float bias;
  float alpha;
  float beta;
};

// Sums over a sliding window, with no subtraction to lose precision. Each window
// is made of spans whose lengths are powers of two, so a large one costs little more.
class NeighbourSums {
 public:
  // The most scratch floats that a thread needs for each channel.
  static constexpr int kFloatsEach = 4;

  explicit NeighbourSums(const ResponseNorm& norm)
      : channels_(norm.channels), radius_(norm.radius), spans_(channels_ + 2 * radius_) {}

  // Replaces each of one pixel's values by the sum of those within the radius.
  void Apply(float* values) {
    std::ranges::fill(spans_, 0);
    std::copy_n(values, channels_, spans_.begin() + radius_);
    std::fill_n(values, channels_, 0);
    float* spans = spans_.data();
    const int64_t window = 2 * radius_ + 1;
    int64_t covered = 0;
    for (int64_t length = 1; length <= window; length *= 2) {
      if ((window & length) != 0) {
        for (int64_t c = 0; c < channels_; ++c) values[c] += spans[covered + c];
        covered += length;
      }
      for (int64_t i = 0; i + length < std::ssize(spans_); ++i) spans[i] += spans[i + length];
    }
  }

 private:
  int64_t channels_;
  int64_t radius_;
  std::vector<float> spans_;
};

void FindNorms(const ResponseNorm& norm, const float* x, NeighbourSums& sums, float* norms) {
  for (int64_t c = 0; c < norm.channels; ++c) norms[c] = x[c] * x[c];
  sums.Apply(norms);
  for (int64_t c = 0; c < norm.channels; ++c) norms[c] = norm.bias + norm.alpha * norms[c];
}

// out = x * norms^-beta. The usual exponents need only square roots, which vectorise.
void Scale(const ResponseNorm& norm, const float* x, const float* norms, float* out) {
  const int64_t count = norm.channels;
  if (norm.beta == 0.5F) {
    for (int64_t c = 0; c < count; ++c) out[c] = x[c] / std::sqrt(norms[c]);
  } else if (norm.beta == 0.75F) {
    for (int64_t c = 0; c < count; ++c) {
      const float root = std::sqrt(norms[c]);
      out[c] = x[c] / (root * std::sqrt(root));
    }
  } else {
    for (int64_t c = 0; c < count; ++c) out[c] = x[c] * std::pow(norms[c], -norm.beta);
  }
}

// Gets the position of a pixel's first channel, and room for a value per channel.
using PixelVisitor = absl::FunctionRef<void(int64_t first, NeighbourSums& sums, float* scratch)>;

absl::Status ForEachPixel(const ResponseNorm& norm, const KernelContext& context,
                          PixelVisitor visit) {
  RETURN_IF_ERROR(context.RequireMemory(
      norm.channels, NeighbourSums::kFloatsEach * sizeof(float) * context.runner().num_threads()));
  const int64_t pixels = context.input(0).size() / norm.channels;
  context.ParallelFor(pixels, 32 * norm.channels, [&](int64_t begin, int64_t end) {
    NeighbourSums sums(norm);
    std::vector<float> scratch(norm.channels);
    for (int64_t i = begin; i < end; ++i) visit(i * norm.channels, sums, scratch.data());
  });
  return absl::OkStatus();
}

absl::Status LrnForward(const ResponseNorm& norm, KernelContext& context) {
  return ForEachPixel(norm, context, [&](int64_t first, NeighbourSums& sums, float* norms) {
    const float* x = context.input(0).data<float>() + first;
    FindNorms(norm, x, sums, norms);
    Scale(norm, x, norms, context.output(0).mutable_data<float>() + first);
  });
}

absl::Status LrnBackward(const ResponseNorm& norm, KernelContext& context) {
  return ForEachPixel(norm, context, [&](int64_t first, NeighbourSums& sums, float* scratch) {
    const float* gradient = context.input(0).data<float>() + first;
    const float* x = context.input(1).data<float>() + first;
    const float* y = context.input(2).data<float>() + first;
    float* out = context.output(0).mutable_data<float>() + first;
    FindNorms(norm, x, sums, scratch);
    Scale(norm, gradient, scratch, out);
    for (int64_t c = 0; c < norm.channels; ++c) {
      scratch[c] = gradient[c] * y[c] / scratch[c];
      // A zero gradient contributes nothing, even where the norm is zero.
      if (gradient[c] == 0) out[c] = scratch[c] = 0;
    }
    sums.Apply(scratch);
    const float factor = -2 * norm.alpha * norm.beta;
    for (int64_t c = 0; c < norm.channels; ++c) out[c] += factor * x[c] * scratch[c];
  });
}

template <absl::Status (*kRun)(const ResponseNorm&, KernelContext&)>
absl::StatusOr<Kernel> MakeResponseNorm(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  const int64_t channels = op.shape(0)[-1];
  return MakeKernel(kRun, {.channels = channels,
                           .radius = std::min(attrs.Int("depth_radius"), channels - 1),
                           .bias = attrs.Float("bias"),
                           .alpha = attrs.Float("alpha"),
                           .beta = attrs.Float("beta")});
}

}  // namespace

void AddResponseNormKernels(KernelRegistry& kernels) {
  kernels.Add("LRN", ViaFloat(MakeResponseNorm<LrnForward>));
  kernels.Add("LRNGrad", ViaFloat(MakeResponseNorm<LrnBackward>));
}

}  // namespace partita
