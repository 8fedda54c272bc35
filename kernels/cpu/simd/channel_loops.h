// SIMD passes over float32 images that apply a coefficient, or compute a sum, for each channel.
// Batch normalization is built on them.

#ifndef PARTITA_KERNELS_CPU_SIMD_CHANNEL_LOOPS_H_
#define PARTITA_KERNELS_CPU_SIMD_CHANNEL_LOOPS_H_

#include <cstdint>
#include <vector>

#include "kernels/framework/kernel.h"

namespace partita {

// Element i belongs to channel (i / run) % channels.
struct ChannelLayout {
  ChannelLayout(const Shape& shape, bool channels_first)
      : size(shape.num_elements()),
        channels(shape[channels_first ? 1 : -1]),
        run(channels_first ? shape.Product(2, shape.rank()) : 1) {}

  int64_t size;
  int64_t channels;
  int64_t run;
};

// (x - center) * slope + offset, or with a y, ((x - center) * slope + (y + offset)) * gain.
// Coefficients have an element for each channel; a null `center` or `offset` changes nothing.
struct ChannelAffine {
  const float* x;
  const float* center;
  const float* slope;
  const float* offset;
  const float* y = nullptr;
  const float* gain = nullptr;
};

// `out` may be x or y.
void ApplyByChannel(const KernelContext& context, const ChannelLayout& layout,
                    const ChannelAffine& affine, float* out);

// Stands for the elements minus their channel's center. A null `center` is zero.
struct Centered {
  const float* values;
  const float* center = nullptr;
};

struct ChannelSums {
  double of_a = 0;
  double of_products = 0;
};

// For each channel, the sums of a and of a * b. They do not depend on the number of threads.
absl::StatusOr<std::vector<ChannelSums>> SumByChannel(const KernelContext& context,
                                                      const ChannelLayout& layout, Centered a,
                                                      Centered b);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SIMD_CHANNEL_LOOPS_H_
