#ifndef PARTITA_KERNELS_CPU_NN_CONV_ONEDNN_H_
#define PARTITA_KERNELS_CPU_NN_CONV_ONEDNN_H_

#include <optional>

#include "kernels/cpu/gemm/onednn_ops.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/nn/conv.h"

namespace partita {

// A kernel for a convolution op that ChooseConvMethod has given to oneDNN. The tensors must be
// channels-last and not empty. Returns nullopt if
// oneDNN has no optimised code for it, or if it cannot be cut into short enough pieces.
std::optional<Kernel> MakeDnnConv(const ConvGeometry& conv, ConvResult result,
                                  DnnConv::FilterLayout layout);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_NN_CONV_ONEDNN_H_
