// MatMul, all versions of BatchMatMul, SparseMatMul and Cross.

#include "kernels/ops/linalg/matmul.h"

#include "kernels/framework/broadcast.h"
#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"
#include "kernels/framework/strided_view.h"

namespace partita {
namespace {

absl::Status BroadcastBatches(const Shape& a, const Shape& b, MatMulGeometry& geometry) {
  const Shape a_batch = a.Sub(0, a.rank() - 2);
  const Shape b_batch = b.Sub(0, b.rank() - 2);
  if (!CanBroadcast(a_batch, b_batch))
    return InvalidArgument("the batch axes of shapes ", a, " and ", b, " do not broadcast");
  ASSIGN_OR_RETURN(const Shape batch, BroadcastShapes(a_batch, b_batch));
  ASSIGN_OR_RETURN(const StridedView a_view, StridedView::Broadcast(a_batch, batch));
  ASSIGN_OR_RETURN(const StridedView b_view, StridedView::Broadcast(b_batch, batch));
  geometry.batch = batch.dims();
  geometry.a_steps = a_view.strides;
  geometry.b_steps = b_view.strides;
  return absl::OkStatus();
}

absl::Status ProductsShape(OpContext& op) {
  ASSIGN_OR_RETURN(const MatMulGeometry geometry, MatMulGeometryOf(op));
  const Dims matrix = {geometry.gemm.rows, geometry.gemm.columns};
  return op.SetOutputDims(0, Join(geometry.batch, matrix));
}

absl::Status MatMulShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 2));
  RETURN_IF_ERROR(op.RequireRank(1, 2));
  return ProductsShape(op);
}

// The first version does not broadcast.
absl::Status BatchMatMulShape(OpContext& op) {
  RETURN_IF_ERROR(ProductsShape(op));
  if (op.shape(0).Sub(0, op.rank(0) - 2) != op.shape(1).Sub(0, op.rank(1) - 2)) {
    return InvalidArgument("the batch axes of shapes ", op.shape(0), " and ", op.shape(1),
                           " must be the same");
  }
  return absl::OkStatus();
}

absl::Status CrossShape(OpContext& op) {
  RETURN_IF_ERROR(ShapeOfAllInputs(op));
  RETURN_IF_ERROR(op.RequireMinRank(0, 1));
  if (op.shape(0)[-1] == 3) return absl::OkStatus();
  return FailedPrecondition("a cross product needs vectors of 3, but the shape is ", op.shape(0));
}

}  // namespace

absl::StatusOr<MatMulGeometry> MatMulGeometryOf(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 2));
  RETURN_IF_ERROR(op.RequireMinRank(1, 2));
  MatMulGeometry geometry;
  GemmShape& gemm = geometry.gemm;
  if (op.attrs().Has("adj_x")) {
    gemm.transpose_a = gemm.conjugate_a = op.attrs().Bool("adj_x");
    gemm.transpose_b = gemm.conjugate_b = op.attrs().Bool("adj_y");
  } else {
    gemm.transpose_a = op.attrs().Bool("transpose_a");
    gemm.transpose_b = op.attrs().Bool("transpose_b");
  }
  const Shape& a = op.shape(0);
  const Shape& b = op.shape(1);
  gemm.rows = a[gemm.transpose_a ? -1 : -2];
  gemm.depth = a[gemm.transpose_a ? -2 : -1];
  gemm.columns = b[gemm.transpose_b ? -2 : -1];
  const int64_t b_depth = b[gemm.transpose_b ? -1 : -2];
  if (gemm.depth != b_depth) {
    return InvalidArgument("cannot multiply shapes ", a, " and ", b, ": the inner sizes are ",
                           gemm.depth, " and ", b_depth);
  }
  RETURN_IF_ERROR(BroadcastBatches(a, b, geometry));
  return geometry;
}

void AddMatMulOps(OpRegistry& ops) {
  ops.Add("MatMul", "a: T, b: T -> product: T",
          "transpose_a: bool = false; transpose_b: bool = false; T: number; "
          "grad_a: bool = false; grad_b: bool = false",
          MatMulShape);
  // Despite the name, the operands are dense. The attributes about sparsity are only hints.
  ops.Add(
      "SparseMatMul", "a: Ta, b: Tb -> product: float32",
      "transpose_a: bool = false; transpose_b: bool = false; a_is_sparse: bool = false; "
      "b_is_sparse: bool = false; Ta: float32|bfloat16 = float32; Tb: float32|bfloat16 = float32",
      MatMulShape);
  ops.Add("Cross", "a: T, b: T -> product: T", "T: real", CrossShape);
  const char* const flags =
      "adj_x: bool = false; adj_y: bool = false; grad_x: bool = false; grad_y: bool = false";
  ops.Add("BatchMatMul", "x: T, y: T -> output: T", absl::StrCat("T: number; ", flags),
          BatchMatMulShape);
  ops.Add("BatchMatMulV2", "x: T, y: T -> output: T", absl::StrCat("T: number; ", flags),
          ProductsShape);
  ops.Add("BatchMatMulV3", "x: Ta, y: Tb -> output: Tout",
          absl::StrCat("Ta: number; Tb: number; Tout: number; ", flags), ProductsShape);

  ops.Mark({"MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"}, kNoAliasing,
           OpRole::kMatMul);
}

}  // namespace partita
