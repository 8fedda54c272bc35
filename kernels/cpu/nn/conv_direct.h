#ifndef PARTITA_KERNELS_CPU_NN_CONV_DIRECT_H_
#define PARTITA_KERNELS_CPU_NN_CONV_DIRECT_H_

#include "kernels/framework/kernel.h"
#include "kernels/ops/nn/conv.h"

namespace partita {

// A kernel for any convolution op on non-empty channels-last tensors of float32,
// float64 or int32. It is quick to make and allocates nothing as it runs.
absl::StatusOr<Kernel> MakeDirectConv(DType dtype, const ConvGeometry& conv, ConvResult result);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_NN_CONV_DIRECT_H_
