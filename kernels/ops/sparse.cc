// Ops on sparse tensors: a matrix of indices, a vector of values, and a dense shape.

#include "kernels/ops/families.h"
#include "kernels/ops/op_context.h"

namespace partita {
namespace {

absl::Status ReshapeShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 2));
  RETURN_IF_ERROR(op.RequireShape(1, {op.shape(0)[1]}));
  return op.RequireRank(2, 1);
}

absl::Status FillEmptyRowsShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 2));
  if (op.shape(0)[1] == 0) return InvalidArgument("a sparse scalar has no rows");
  RETURN_IF_ERROR(op.RequireShape(1, {op.shape(0)[0]}));
  RETURN_IF_ERROR(op.RequireShape(2, {op.shape(0)[1]}));
  return op.RequireRank(3, 0);
}

absl::Status FillEmptyRowsGradShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 1));
  RETURN_IF_ERROR(op.RequireRank(1, 1));
  RETURN_IF_ERROR(op.SetOutput(0, op.shape(0)));
  return op.SetOutput(1, {});
}

// The indices may also be a vector, or a scalar, of positions in a vector.
absl::Status ToDenseShape(OpContext& op) {
  if (op.rank(0) > 2) return op.RequireRank(0, 2);
  RETURN_IF_ERROR(op.RequireShape(1, {op.rank(0) == 2 ? op.shape(0)[1] : 1}));
  if (op.rank(2) != 0) RETURN_IF_ERROR(op.RequireShape(2, {op.rank(0) == 0 ? 1 : op.shape(0)[0]}));
  return op.RequireRank(3, 0);
}

}  // namespace

void AddSparseOps(OpRegistry& ops) {
  ops.Add("SparseReshape",
          "input_indices: int64, input_shape: int64, new_shape: int64 -> output_indices: int64, "
          "output_shape: int64",
          "", ReshapeShape);
  ops.Add(
      "SparseFillEmptyRows",
      "indices: int64, values: T, dense_shape: int64, default_value: T -> output_indices: int64, "
      "output_values: T, empty_row_indicator: bool, reverse_index_map: int64",
      "T: type", FillEmptyRowsShape);
  ops.Add("SparseFillEmptyRowsGrad",
          "reverse_index_map: int64, grad_values: T -> d_values: T, d_default_value: T",
          "T: number", FillEmptyRowsGradShape);
  ops.Add("SparseToDense",
          "sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T -> "
          "dense: T",
          "validate_indices: bool = true; T: type; Tindices: index", ToDenseShape);
}

}  // namespace partita
