// SparseBincount, RaggedBincount and the CountSparseOutput ops, which count how often each value
// occurs in each row.

#include "kernels/framework/op_registry.h"
#include "kernels/ops/sparse/sparse.h"

namespace partita {
namespace {

// The last input is the weights, and a bincount has its size before those.
absl::Status RequireWeights(const OpContext& op, int values) {
  const int weights = op.num_inputs() - 1;
  if (op.input_name(weights - 1) == "size") RETURN_IF_ERROR(op.RequireRank(weights - 1, 0));
  if (op.shape(weights).num_elements() == 0) return absl::OkStatus();
  return op.RequireShape(weights, op.shape(values));
}

absl::Status DenseShape(OpContext& op) {
  if (op.rank(0) != 1) RETURN_IF_ERROR(op.RequireRank(0, 2));
  return RequireWeights(op, 0);
}

absl::Status SparseShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSparseOfMinRank(op, 0, 1));
  return RequireWeights(op, 1);
}

absl::Status RaggedShape(OpContext& op) { return RequireWeights(op, 1); }

}  // namespace

void AddSparseCountOps(OpRegistry& ops) {
  const auto add_bincount = [&](std::string_view name, std::string_view inputs, ShapeRule rule) {
    ops.Add(name, absl::StrCat(inputs, ", size: Tidx, weights: T -> output: T"),
            "Tidx: index; T: index|float32|float64; binary_output: bool = false", rule);
  };
  add_bincount("SparseBincount", "indices: int64, values: Tidx, dense_shape: int64", SparseShape);
  add_bincount("RaggedBincount", "splits: int64, values: Tidx", RaggedShape);

  const auto add_count = [&](std::string_view name, std::string_view inputs, ShapeRule rule) {
    ops.Add(name,
            absl::StrCat(inputs,
                         ", weights: output_type -> output_indices: int64, "
                         "output_values: output_type, output_dense_shape: int64"),
            "T: index; minlength: int >= -1 = -1; maxlength: int >= -1 = -1; binary_output: bool; "
            "output_type: index|float32|float64",
            rule);
  };
  add_count("DenseCountSparseOutput", "values: T", DenseShape);
  add_count("SparseCountSparseOutput", "indices: int64, values: T, dense_shape: int64",
            SparseShape);
  add_count("RaggedCountSparseOutput", "splits: int64, values: T", RaggedShape);
}

}  // namespace partita
