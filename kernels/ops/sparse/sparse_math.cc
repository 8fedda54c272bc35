// Arithmetic on sparse tensors: SparseAdd, the SparseSparse, SparseDenseCwise, SparseTensorDense
// and SparseReduce ops, and SparseSoftmax.

#include "kernels/framework/op_registry.h"
#include "kernels/ops/sparse/sparse.h"

namespace partita {
namespace {

absl::Status TwoSparseShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSparseOfMinRank(op, 0, 1));
  RETURN_IF_ERROR(RequireSparse(op, 3));
  return op.RequireShape(5, op.shape(2));
}

absl::Status AddShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(6, 0));
  return TwoSparseShape(op);
}

absl::Status AddGradShape(OpContext& op) {
  for (const int input : {1, 2, 3}) {
    RETURN_IF_ERROR(op.RequireRank(input, 2));
    if (op.shape(input)[1] != op.shape(1)[1] || op.shape(input)[1] == 0)
      return InvalidArgument("all the indices must have one rank, and it must not be 0");
  }
  return op.RequireShape(0, {op.shape(3)[0]});
}

absl::Status AddDenseShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSparse(op, 0));
  return op.RequireShape(2, {op.rank(3)});
}

absl::Status WithDenseShape(OpContext& op) { return RequireSparseOfMinRank(op, 0, 1); }

absl::Status MatMulShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSparseMatrix(op, 0));
  return op.RequireRank(3, 2);
}

absl::Status ReduceShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSparse(op, 0));
  return op.rank(3) == 0 ? absl::OkStatus() : op.RequireRank(3, 1);
}

absl::Status SoftmaxShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSparseOfMinRank(op, 0, 2));
  return op.SetOutput(0, op.shape(1));
}

}  // namespace

void AddSparseMathOps(OpRegistry& ops) {
  constexpr std::string_view kTwoSparse =
      "a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, "
      "b_shape: int64";
  ops.Add("SparseAdd",
          absl::StrCat(kTwoSparse,
                       ", thresh: Treal -> sum_indices: int64, sum_values: T, sum_shape: int64"),
          "T: number; Treal: real", AddShape);
  ops.Add("SparseAddGrad",
          "backprop_val_grad: T, a_indices: int64, b_indices: int64, sum_indices: int64 -> "
          "a_val_grad: T, b_val_grad: T",
          "T: number", AddGradShape);
  for (const char* name : {"SparseSparseMaximum", "SparseSparseMinimum"}) {
    ops.Add(name, absl::StrCat(kTwoSparse, " -> output_indices: int64, output_values: T"),
            "T: real", TwoSparseShape);
  }
  ops.Add("SparseTensorDenseAdd",
          "a_indices: Tindices, a_values: T, a_shape: Tindices, b: T -> output: T",
          "T: number; Tindices: index", AddDenseShape);
  for (const char* name : {"SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv"}) {
    ops.Add(name, "sp_indices: int64, sp_values: T, sp_shape: int64, dense: T -> output: T",
            "T: number", WithDenseShape);
  }
  ops.Add("SparseTensorDenseMatMul",
          "a_indices: Tindices, a_values: T, a_shape: int64, b: T -> product: T",
          "T: floating|complex|index; Tindices: index = int64; adjoint_a: bool = false; "
          "adjoint_b: bool = false",
          MatMulShape);
  for (const auto& [name, dtypes] :
       {std::pair("SparseReduceSum", "number"), std::pair("SparseReduceMax", "real")}) {
    constexpr std::string_view kInputs =
        "input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32 -> ";
    const std::string attrs = absl::StrCat("keep_dims: bool = false; T: ", dtypes);
    ops.Add(name, absl::StrCat(kInputs, "output: T"), attrs, ReduceShape);
    ops.Add(absl::StrCat(name, "Sparse"),
            absl::StrCat(kInputs, "output_indices: int64, output_values: T, output_shape: int64"),
            attrs, ReduceShape);
  }
  ops.Add("SparseSoftmax", "sp_indices: int64, sp_values: T, sp_shape: int64 -> output: T",
          "T: floating", SoftmaxShape);
}

}  // namespace partita
