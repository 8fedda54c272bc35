// The geometry of MatMul and BatchMatMul.

#ifndef PARTITA_KERNELS_OPS_LINALG_MATMUL_H_
#define PARTITA_KERNELS_OPS_LINALG_MATMUL_H_

#include <cstdint>

#include "kernels/framework/op_context.h"

namespace partita {

// c[rows, columns] = a[rows, depth] * b[depth, columns], all dense and row-major.
struct GemmShape {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  // Whether the operand is stored transposed.
  bool transpose_a = false;
  bool transpose_b = false;
  // Real dtypes ignore these.
  bool conjugate_a = false;
  bool conjugate_b = false;
};

struct MatMulGeometry {
  GemmShape gemm;
  // The output's batch axes, and each operand's strides along them, counted in matrices. A stride
  // is zero where the operand is broadcast.
  Dims batch;
  Dims a_steps;
  Dims b_steps;
};

// For MatMul and every version of BatchMatMul.
absl::StatusOr<MatMulGeometry> MatMulGeometryOf(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_LINALG_MATMUL_H_
