// The one place that chooses between our GEMM and oneDNN, for the ops' kernels and for the
// compiler. Each choice depends on dtypes and shapes alone, so equal calls give equal bits. The
// thresholds come from tests/bench/gemm.cc, whose results are in docs/performance.md.
//
// oneDNN may still decline a case that it is chosen for. The caller then uses our code.
#ifndef PARTITA_KERNELS_CPU_GEMM_BACKEND_CHOICE_H_
#define PARTITA_KERNELS_CPU_GEMM_BACKEND_CHOICE_H_

#include <cstdint>

#include "kernels/ops/linalg/matmul.h"
#include "kernels/ops/lowered/contraction.h"
#include "kernels/ops/nn/conv.h"
#include "tensor/dtype.h"

namespace partita {

// Whether a dense GEMM whose weights are not prepacked should run on oneDNN.
bool PrefersOneDnn(DType dtype, const GemmShape& shape);

// How the kernel of a convolution op computes it.
enum class ConvMethod : uint8_t {
  // As one dense GEMM. The filter is 1x1, or as large as the image.
  kGemm,
  // With our depthwise kernel.
  kDepthwise,
  // With our GEMM, once for each tap of the filter and each row of the output.
  kDirect,
  // With oneDNN, which reads the filter as it is stored.
  kOneDnnPlainFilter,
  // With oneDNN, which first reorders the filter.
  kOneDnnPackedFilter,
};

struct ConvChoice {
  ConvMethod preferred;
  // One of ours, for when oneDNN declines.
  ConvMethod fallback;
};

ConvChoice ChooseConvMethod(DType dtype, const ConvGeometry& conv, ConvResult result);

// The compiler lowers every float32 GEMM to ours, which can prepack the weights and fuse an
// epilogue. It asks this before it does the same to a convolution, whose own kernel may be faster.
bool ShouldLowerConv(const ConvAsContraction& conv, ConvResult result);

// Whether the contraction has enough columns to make good use of the micro-kernels' vectors.
bool FillsVectors(const Contraction& contraction);

// Nothing can interrupt oneDNN. This says whether it finishes the convolution within some tens of
// milliseconds on one core. A longer one must be cut into pieces.
bool FitsOneDnnCall(const ConvGeometry& conv);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_GEMM_BACKEND_CHOICE_H_
