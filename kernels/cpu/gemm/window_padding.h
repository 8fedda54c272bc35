#ifndef PARTITA_KERNELS_CPU_GEMM_WINDOW_PADDING_H_
#define PARTITA_KERNELS_CPU_GEMM_WINDOW_PADDING_H_

#include "kernels/ops/lowered/contraction.h"
#include "kernels/ops/lowered/epilogue.h"

namespace partita {

// Some rows of a convolution's product, once they are computed. They are whole rows of pixels.
struct FinishedRows {
  IndexRange rows;
  const float* a = nullptr;
  const float* b = nullptr;
  bool is_prepacked = false;
  // Where the first of them is.
  float* c = nullptr;
};

// A product multiplies a window's padding as zeros, which gives NaN if the other operand is not
// finite. A convolution has no such terms, so this computes those rows again without them. Unless
// there is a NaN, it reads only the first row and the last.
void DropPaddingTerms(const Contraction& contraction, const FinishedRows& finished,
                      const Epilogue& epilogue);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_GEMM_WINDOW_PADDING_H_
