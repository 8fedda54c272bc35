#ifndef PARTITA_KERNELS_CPU_NN_DEPTHWISE_H_
#define PARTITA_KERNELS_CPU_NN_DEPTHWISE_H_

#include <span>

#include "kernels/framework/kernel.h"
#include "kernels/ops/lowered/epilogue.h"
#include "kernels/ops/nn/conv.h"

namespace partita {

// Computes a channelwise convolution (depthwise, with a multiplier of one) with at most two spatial
// axes, on non-empty channels-last images. It reads the filter as TensorFlow stores it.
void ConvolveChannelwise(ParallelRunner& runner, const ConvGeometry& conv, const float* input,
                         const float* filter, float* output, const Epilogue& epilogue = {});

// Computes some rows of that output, on this thread. Rows are numbered through all the images, and
// `input` starts with row `first_input_row`.
void ConvolveChannelwiseRows(const ConvGeometry& conv, IndexRange rows, const float* input,
                             int64_t first_input_row, const float* filter, float* output,
                             const Epilogue& epilogue);

// The functions above skip taps that lie on the padding. But some of that may come from a fused Pad
// op, whose zeros give NaN with a weight that is not finite. This writes those NaNs into the
// finished output. `zeros` counts such pixels above, below, left and right of the images.
void MultiplyZeros(const ConvGeometry& conv, std::span<const int64_t> zeros, const float* filter,
                   float* output);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_NN_DEPTHWISE_H_
