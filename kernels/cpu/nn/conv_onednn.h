#ifndef PARTITA_KERNELS_CPU_NN_CONV_ONEDNN_H_
#define PARTITA_KERNELS_CPU_NN_CONV_ONEDNN_H_

#include <optional>

#include "kernels/cpu/gemm/onednn_ops.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/nn/conv.h"

namespace partita {

// A kernel for any convolution op on non-empty channels-last tensors of float32. Returns nullopt if
// oneDNN has no optimised code for it, or if it cannot be cut into short enough pieces.
std::optional<Kernel> MakeDnnConv(const ConvGeometry& conv, ConvResult result,
                                  DnnConv::FilterLayout layout);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_NN_CONV_ONEDNN_H_
