#ifndef PARTITA_KERNELS_CPU_NN_DEPTHWISE_H_
#define PARTITA_KERNELS_CPU_NN_DEPTHWISE_H_

#include <span>

#include "kernels/framework/kernel.h"
#include "kernels/ops/lowered/epilogue.h"
#include "kernels/ops/nn/conv.h"

namespace partita {

// The output of a channelwise convolution with at most two spatial axes, on
// non-empty channels-last images. It reads the filter as TensorFlow stores it.
void ConvolveChannelwise(ParallelRunner& runner, const ConvGeometry& conv, const float* input,
                         const float* filter, float* output, const Epilogue& epilogue = {});

// Some rows of that output, on this thread. Rows are numbered through all the images, and `input`
// starts with row `first_input_row`.
void ConvolveChannelwiseRows(const ConvGeometry& conv, IndexRange rows, const float* input,
                             int64_t first_input_row, const float* filter, float* output,
                             const Epilogue& epilogue);

// Those two pass over taps that lie on the padding. But so many pixels above, below, left and right
// of the images may be a Pad op's `zeros`, which give NaN with a weight that is not finite. This
// puts those NaNs into the finished output.
void MultiplyZeros(const ConvGeometry& conv, std::span<const int64_t> zeros, const float* filter,
                   float* output);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_NN_DEPTHWISE_H_
