// A matrix product on one thread, for operands with any strides.

#ifndef PARTITA_KERNELS_CPU_GEMM_BLOCK_PRODUCT_H_
#define PARTITA_KERNELS_CPU_GEMM_BLOCK_PRODUCT_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "tensor/dtype.h"

namespace partita {

// c[rows, columns] = a[rows, depth] * b[depth, columns]. No size is zero.
// Strides are in elements, and c's columns are adjacent.
struct BlockProduct {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  int64_t b_depth_stride;
  int64_t b_column_stride;
  int64_t c_row_stride;
  // Adds to c instead of replacing it.
  bool accumulate;
};

// Needs no set-up and no heap memory, so it suits the smallest products too. It polls for an
// interrupt.
using BlockMultiplier = void (*)(const BlockProduct& product, const void* a, const void* b,
                                 void* c);

// For float32, float64 and the integers.
absl::StatusOr<BlockMultiplier> FindBlockMultiplier(DType dtype);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_GEMM_BLOCK_PRODUCT_H_
