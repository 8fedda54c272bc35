// TopKV2, ApproxTopK, NthElement, InTopK and IsotonicRegression.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

// Checks that the dtype of output 1 can hold every position along the axis.
absl::Status RequireIndexable(const OpContext& op, int64_t length) {
  const int index_bits = static_cast<int>(8 * DTypeSize(op.output_dtype(1))) - 1;
  if (length == 0 || (length - 1) >> index_bits == 0) return absl::OkStatus();
  return InvalidArgument(op.output_dtype(1), " cannot index ", length, " elements");
}

absl::Status SetBest(OpContext& op, int axis, int64_t k) {
  const int64_t length = op.shape(0)[axis];
  if (k < 0 || k > length) return InvalidArgument("k is ", k, ", but must be from 0 to ", length);
  RETURN_IF_ERROR(RequireIndexable(op, length));
  Dims dims = op.shape(0).dims();
  dims[axis] = k;
  RETURN_IF_ERROR(op.SetOutputDims(0, dims));
  return op.SetOutputDims(1, dims);
}

absl::Status TopKShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 1));
  RETURN_IF_ERROR(op.RequireRank(1, 0));
  return SetBest(op, op.rank(0) - 1, IntegerAt(op.value(1), 0));
}

absl::Status ApproxTopKShape(OpContext& op) {
  ASSIGN_OR_RETURN(const int axis,
                   NormalizeAxis(op.attrs().Int("reduction_dimension"), op.rank(0)));
  return SetBest(op, axis, op.attrs().Int("k"));
}

absl::Status NthElementShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 1));
  RETURN_IF_ERROR(op.RequireRank(1, 0));
  const int64_t n = IntegerAt(op.value(1), 0);
  if (n < 0 || n >= op.shape(0)[-1])
    return InvalidArgument("n is ", n, ", which is not in [0, ", op.shape(0)[-1], ")");
  return op.SetOutput(0, op.shape(0).Sub(0, op.rank(0) - 1));
}

absl::Status InTopKShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 2));
  RETURN_IF_ERROR(op.RequireShape(1, {op.shape(0)[0]}));
  if (op.num_inputs() > 2) RETURN_IF_ERROR(op.RequireRank(2, 0));
  return op.SetOutput(0, op.shape(1));
}

absl::Status IsotonicShape(OpContext& op) {
  if (op.rank(0) > 0) RETURN_IF_ERROR(RequireIndexable(op, op.shape(0)[-1]));
  return ShapeOfFirstInput(op);
}

}  // namespace

void AddRankingOps(OpRegistry& ops) {
  ops.Add("TopKV2", "input: T, k: host Tk -> values: T, indices: index_type",
          "sorted: bool = true; T: real; Tk: int16|index = int32; index_type: int16|index = int32",
          TopKShape);
  ops.Add("ApproxTopK", "input: T -> values: T, indices: int32",
          "k: int >= 0; reduction_dimension: int = -1; recall_target: float = 0.95; "
          "is_max_k: bool = true; reduction_input_size_override: int = -1; "
          "aggregate_to_topk: bool = true; T: floating",
          ApproxTopKShape);
  ops.Add("NthElement", "input: T, n: host int32 -> values: T", "reverse: bool = false; T: real",
          NthElementShape);
  ops.Add("InTopK", "predictions: float32, targets: T -> precision: bool",
          "k: int; T: index = int32", InTopKShape);
  ops.Add("InTopKV2", "predictions: float32, targets: T, k: T -> precision: bool",
          "T: index = int32", InTopKShape);
  ops.Add("IsotonicRegression", "input: T -> output: output_dtype, segments: int32",
          "T: real; output_dtype: floating = float32", IsotonicShape);
}

}  // namespace partita
