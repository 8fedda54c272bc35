#ifndef PARTITA_KERNELS_CPU_GEMM_WINDOW_PADDING_H_
#define PARTITA_KERNELS_CPU_GEMM_WINDOW_PADDING_H_

#include "kernels/ops/lowered/contraction.h"
#include "kernels/ops/lowered/epilogue.h"

namespace partita {

// Rows of a convolution's GEMM that have been computed. They make up whole rows of the image.
struct FinishedRows {
  IndexRange rows;
  const float* a = nullptr;
  const float* b = nullptr;
  bool is_prepacked = false;
  // Points at the first of those rows.
  float* c = nullptr;
};

// A GEMM multiplies a window's padding as zeros, which gives NaN if the other operand is not
// finite. A convolution has no such terms, so this recomputes the affected rows without them.
// Unless it finds a NaN, it reads only the first row and the last.
void DropPaddingTerms(const Contraction& contraction, const FinishedRows& finished,
                      const Epilogue& epilogue);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_GEMM_WINDOW_PADDING_H_
