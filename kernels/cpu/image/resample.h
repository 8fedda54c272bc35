// Separable resampling of images: along each axis, a new pixel is a weighted sum of old ones.

#ifndef PARTITA_KERNELS_CPU_IMAGE_RESAMPLE_H_
#define PARTITA_KERNELS_CPU_IMAGE_RESAMPLE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/framework/kernel.h"

namespace partita {

inline constexpr int kRowAxis = 1;
inline constexpr int kColumnAxis = 2;

// One term of the weighted sum: an old pixel's position along the axis, and its weight.
struct Tap {
  int64_t source = 0;
  float weight = 0;
};

// The taps of each new position along one axis, as a sparse matrix in CSR form.
class Taps {
 public:
  // Appends the taps of one position.
  using Generator = absl::FunctionRef<void(int64_t position, std::vector<Tap>& taps)>;

  // Every source must be in [0, sources). `most_each` bounds the taps of a position.
  static absl::StatusOr<Taps> Create(const KernelContext& context, int64_t sources,
                                     int64_t positions, int64_t most_each, Generator generate);

  // The transposed matrix, which computes the gradient.
  Taps Transposed() const;

  int64_t positions() const { return std::ssize(starts_) - 1; }
  int64_t size() const { return std::ssize(taps_); }
  std::span<const Tap> At(int64_t position) const {
    return {taps_.data() + starts_[position], taps_.data() + starts_[position + 1]};
  }

 private:
  int64_t sources_ = 0;
  std::vector<int64_t> starts_ = {0};
  std::vector<Tap> taps_;
};

// Gives the taps for an axis of the original images, which goes from `before` to `after` pixels.
using TapsOfAxis = absl::FunctionRef<absl::StatusOr<Taps>(int axis, int64_t before, int64_t after)>;

// Resamples the first input into the first output, along `first_axis` and then the other.
absl::Status Resample(KernelContext& context, int first_axis, TapsOfAxis taps_of);
// The gradient of Resample. The input has the resized shape, and the output the original one.
absl::Status ResampleGradient(KernelContext& context, TapsOfAxis taps_of);

// Scales the weights so that they add up to one, unless their sum is next to nothing.
void NormalizeWeights(std::span<Tap> taps);

// A coordinate between two neighbouring pixels, for linear interpolation.
struct LerpPoint {
  // Places outside [0, length - 1] get the pixel at the edge.
  static LerpPoint Of(float place, int64_t length);

  // Interpolates. This form gives exactly the neighbours' value if they are equal.
  float Blend(float at_low, float at_high) const { return at_low + (at_high - at_low) * fraction; }

  int64_t low = 0;
  int64_t high = 0;
  float fraction = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_IMAGE_RESAMPLE_H_
