#ifndef PARTITA_KERNELS_CPU_DEPTHWISE_H_
#define PARTITA_KERNELS_CPU_DEPTHWISE_H_

#include "kernels/ops/conv.h"
#include "kernels/ops/epilogue.h"
#include "kernels/ops/kernel.h"

namespace partita {

// The output of a channelwise convolution with at most two spatial axes, on
// non-empty channels-last images. It reads the filter as TensorFlow stores it.
void ConvolveChannelwise(ParallelRunner& runner, const ConvGeometry& conv, const float* input,
                         const float* filter, float* output, const Epilogue& epilogue = {});

// Some rows of that output, on this thread. Rows are numbered through all the images, and `input`
// starts with row `first_input_row`. MultiplyPadding must follow the last of them.
void ConvolveChannelwiseRows(const ConvGeometry& conv, IndexRange rows, const float* input,
                             int64_t first_input_row, const float* filter, float* output,
                             const Epilogue& epilogue);

// The rows pass over taps that lie on the padding. That may be a Pad op's zeros, which give NaN
// with a weight that is not finite. This puts those NaNs into the whole output.
void MultiplyPadding(const ConvGeometry& conv, const float* filter, float* output);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_DEPTHWISE_H_
