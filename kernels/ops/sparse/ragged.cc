// RaggedGather, RaggedRange, and the conversions between ragged tensors and dense, sparse and
// variant ones. A ragged tensor is its flat values and the row splits of each ragged axis.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status ToTensorShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(1, 1));
  const std::vector<std::string>& kinds = op.attrs().Strings("row_partition_types");
  const int count = op.num_inputs() - 3;
  if (std::ssize(kinds) != count)
    return InvalidArgument("there are ", count, " row partitions, but ", kinds.size(), " types");
  for (int i = 0; i < count; ++i) {
    // Row ids do not tell how many rows there are, so they cannot come first.
    const std::string_view other_kind = i == 0 ? "FIRST_DIM_SIZE" : "VALUE_ROWIDS";
    if (kinds[i] != "ROW_SPLITS" && kinds[i] != other_kind) {
      return InvalidArgument("row partition ", i, " must be ROW_SPLITS or ", other_kind,
                             ", but is ", kinds[i]);
    }
    RETURN_IF_ERROR(op.RequireRank(3 + i, kinds[i] == "FIRST_DIM_SIZE" ? 0 : 1));
  }
  return absl::OkStatus();
}

absl::Status ToSparseShape(OpContext& op) { return op.RequireMinRank(op.num_inputs() - 1, 1); }

absl::Status GatherShape(OpContext& op) {
  const int ragged_rank = op.num_inputs() - 2;
  RETURN_IF_ERROR(op.RequireMinRank(ragged_rank, 1));
  const int result_rank = ragged_rank + op.rank(ragged_rank + 1) - 1;
  if (op.num_outputs() - 1 == result_rank) return absl::OkStatus();
  return InvalidArgument("the result has ", result_rank, " ragged axes, but the node declares ",
                         op.num_outputs() - 1);
}

// An input that is a scalar applies to every row.
absl::Status RangeShape(OpContext& op) {
  std::optional<Shape> rows;
  for (int input = 0; input < op.num_inputs(); ++input) {
    if (op.rank(input) == 0) continue;
    RETURN_IF_ERROR(op.RequireRank(input, 1));
    RETURN_IF_ERROR(op.RequireShape(input, rows.value_or(op.shape(input))));
    rows = op.shape(input);
  }
  return op.SetOutputDims(0, {rows.value_or(Shape()).num_elements() + 1});
}

absl::Status ToVariantShape(OpContext& op) {
  const bool has_rows = op.num_inputs() > 1 || op.attrs().Bool("batched_input");
  return op.RequireMinRank(op.num_inputs() - 1, has_rows ? 1 : 0);
}

// The variant tensor's axes become ragged ones, unless the result is to have none.
absl::Status FromVariantShape(OpContext& op) {
  const int64_t declared = op.attrs().Int("input_ragged_rank");
  const int result_rank = op.num_outputs() - 1;
  const int element_rank = result_rank == 0 ? 0 : result_rank - op.rank(0);
  if (element_rank >= 0 && (declared == -1 || declared == element_rank)) return absl::OkStatus();
  return InvalidArgument("a variant tensor of rank ", op.rank(0), " and input_ragged_rank ",
                         declared, " cannot give output_ragged_rank ", result_rank);
}

absl::Status ToVariantGradientShape(OpContext& op) {
  if (op.rank(1) != 0) RETURN_IF_ERROR(op.RequireRank(1, 1));
  return op.RequireRank(2, 1);
}

}  // namespace

void AddRaggedOps(OpRegistry& ops) {
  ops.Add("RaggedTensorToTensor",
          "shape: Tshape, values: T, default_value: T, "
          "row_partition_tensors: num_row_partition_tensors * Tindex -> result: T",
          "T: type; Tindex: index; Tshape: index; num_row_partition_tensors: int >= 1; "
          "row_partition_types: list(string)",
          ToTensorShape);
  ops.Add("RaggedTensorToSparse",
          "rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: T -> sparse_indices: int64, "
          "sparse_values: T, sparse_dense_shape: int64",
          "RAGGED_RANK: int >= 1; T: type; Tsplits: index = int64", ToSparseShape);
  ops.Add("RaggedGather",
          "params_nested_splits: PARAMS_RAGGED_RANK * Tsplits, params_dense_values: Tvalues, "
          "indices: Tindices -> output_nested_splits: OUTPUT_RAGGED_RANK * Tsplits, "
          "output_dense_values: Tvalues",
          "Tvalues: type; Tindices: index; Tsplits: index = int64; PARAMS_RAGGED_RANK: int >= 1; "
          "OUTPUT_RAGGED_RANK: int >= 0",
          GatherShape);
  ops.Add("RaggedRange",
          "starts: T, limits: T, deltas: T -> rt_nested_splits: Tsplits, rt_dense_values: T",
          "T: bfloat16|float32|float64|index = int32; Tsplits: index = int64", RangeShape);
  ops.Add("RaggedTensorToVariant",
          "rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: Tvalues -> "
          "encoded_ragged: variant",
          "RAGGED_RANK: int >= 0; Tvalues: plain|string; Tsplits: index = int64; "
          "batched_input: bool",
          ToVariantShape);
  ops.Add("RaggedTensorFromVariant",
          "encoded_ragged: variant -> output_nested_splits: output_ragged_rank * Tsplits, "
          "output_dense_values: Tvalues",
          "input_ragged_rank: int >= -1; output_ragged_rank: int >= 0; Tvalues: plain|string; "
          "Tsplits: index = int64",
          FromVariantShape);
  ops.Add("RaggedTensorToVariantGradient",
          "encoded_ragged_grad: variant, row_splits: Tsplits, dense_values_shape: int32 -> "
          "dense_values_grad: Tvalues",
          "Tvalues: plain|string; Tsplits: index = int64", ToVariantGradientShape);
}

}  // namespace partita
