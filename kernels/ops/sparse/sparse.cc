// SparseReorder, SparseConcat, SparseSlice, SparseSplit, SparseReshape, SparseToDense, the
// FillEmptyRows ops, and their gradients.

#include "kernels/ops/sparse/sparse.h"

#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status ReshapeShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 2));
  RETURN_IF_ERROR(op.RequireShape(1, {op.shape(0)[1]}));
  return op.RequireRank(2, 1);
}

absl::Status FillEmptyRowsShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSparseOfMinRank(op, 0, 1));
  return op.RequireRank(3, 0);
}

absl::Status FillEmptyRaggedRowsShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 1));
  RETURN_IF_ERROR(op.RequireShape(1, op.shape(0)));
  return op.RequireScalars({2, 3});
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

absl::Status ReorderShape(OpContext& op) { return RequireSparse(op, 0); }

absl::Status ConcatShape(OpContext& op) {
  const int count = op.num_inputs() / 3;
  for (int i = 0; i < count; ++i) {
    RETURN_IF_ERROR(RequireSparse(op, i, count));
    RETURN_IF_ERROR(op.RequireShape(2 * count + i, op.shape(2 * count)));
  }
  return absl::OkStatus();
}

absl::Status SliceShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSparse(op, 0));
  RETURN_IF_ERROR(op.RequireShape(3, op.shape(2)));
  return op.RequireShape(4, op.shape(2));
}

absl::Status SliceGradShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 1));
  RETURN_IF_ERROR(op.RequireRank(1, 2));
  const int64_t rank = op.shape(1)[1];
  RETURN_IF_ERROR(op.RequireShape(2, {rank}));
  RETURN_IF_ERROR(op.RequireRank(3, 2));
  RETURN_IF_ERROR(op.RequireShape(0, {op.shape(3)[0]}));
  return op.RequireShape(2, {op.shape(3)[1]});
}

absl::Status SplitShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 0));
  return RequireSparse(op, 1);
}

}  // namespace

absl::Status RequireSparse(const OpContext& op, int first, int spacing) {
  RETURN_IF_ERROR(op.RequireRank(first, 2));
  RETURN_IF_ERROR(op.RequireShape(first + spacing, {op.shape(first)[0]}));
  RETURN_IF_ERROR(op.RequireShape(first + 2 * spacing, {op.shape(first)[1]}));
  if (op.shape(first)[1] <= Shape::kMaxRank) return absl::OkStatus();
  return InvalidArgument("a sparse tensor cannot have ", op.shape(first)[1], " axes");
}

absl::Status RequireSparseMatrix(const OpContext& op, int first, int spacing) {
  RETURN_IF_ERROR(RequireSparse(op, first, spacing));
  return op.RequireShape(first + 2 * spacing, {2});
}

absl::Status RequireSparseOfMinRank(const OpContext& op, int first, int rank) {
  RETURN_IF_ERROR(RequireSparse(op, first));
  if (op.shape(first)[1] >= rank) return absl::OkStatus();
  return InvalidArgument("the sparse tensor must have rank ", rank, " or more, but has rank ",
                         op.shape(first)[1]);
}

void AddSparseOps(OpRegistry& ops) {
  ops.Add("SparseReorder",
          "input_indices: int64, input_values: T, input_shape: int64 -> output_indices: int64, "
          "output_values: T",
          "T: type", ReorderShape);
  ops.Add("SparseConcat",
          "indices: N * int64, values: N * T, shapes: N * int64 -> output_indices: int64, "
          "output_values: T, output_shape: int64",
          "concat_dim: int; N: int >= 2; T: type", ConcatShape);
  ops.Add("SparseSlice",
          "indices: int64, values: T, shape: int64, start: int64, size: int64 -> "
          "output_indices: int64, output_values: T, output_shape: int64",
          "T: type", SliceShape);
  ops.Add("SparseSliceGrad",
          "backprop_val_grad: T, input_indices: int64, input_start: int64, output_indices: int64 "
          "-> val_grad: T",
          "T: number", SliceGradShape);
  ops.Add("SparseSplit",
          "split_dim: int64, indices: int64, values: T, shape: int64 -> "
          "output_indices: num_split * int64, output_values: num_split * T, "
          "output_shape: num_split * int64",
          "num_split: int >= 1; T: type", SplitShape);
  ops.Add("SparseReshape",
          "input_indices: int64, input_shape: int64, new_shape: int64 -> output_indices: int64, "
          "output_shape: int64",
          "", ReshapeShape);
  ops.Add(
      "SparseFillEmptyRows",
      "indices: int64, values: T, dense_shape: int64, default_value: T -> output_indices: int64, "
      "output_values: T, empty_row_indicator: bool, reverse_index_map: int64",
      "T: type", FillEmptyRowsShape);
  // A ragged tensor's row ids are like the indices of a sparse vector.
  ops.Add("RaggedFillEmptyRows",
          "value_rowids: int64, values: T, nrows: int64, default_value: T -> "
          "output_value_rowids: int64, output_values: T, empty_row_indicator: bool, "
          "reverse_index_map: int64",
          "T: type", FillEmptyRaggedRowsShape);
  for (const char* name : {"SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad"}) {
    ops.Add(name, "reverse_index_map: int64, grad_values: T -> d_values: T, d_default_value: T",
            "T: number", FillEmptyRowsGradShape);
  }
  ops.Add("SparseToDense",
          "sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T -> "
          "dense: T",
          "validate_indices: bool = true; T: type; Tindices: index", ToDenseShape);
}

}  // namespace partita
