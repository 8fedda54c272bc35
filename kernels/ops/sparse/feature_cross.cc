// SparseCross, SparseCrossV2, SparseCrossHashed and RaggedCross. For each row, a feature cross
// gives every combination of one value from each input.

#include <algorithm>

#include "kernels/framework/op_registry.h"
#include "kernels/ops/sparse/sparse.h"

namespace partita {
namespace {

int ListSize(const OpContext& op, std::string_view attr) {
  return static_cast<int>(op.attrs().Types(attr).size());
}

// Checks the sparse matrices, which are given as lists of indices, values and shapes, and the dense
// matrices that follow them.
absl::Status RequireMatrices(const OpContext& op, int first, std::string_view count_attr,
                             std::string_view types_attr) {
  const int num_sparse = ListSize(op, types_attr);
  if (op.attrs().Int(count_attr) != num_sparse) {
    return InvalidArgument("there are ", op.attrs().Int(count_attr), " lists of indices, but ",
                           num_sparse, " of values");
  }
  for (int i = 0; i < num_sparse; ++i)
    RETURN_IF_ERROR(RequireSparseMatrix(op, first + i, num_sparse));
  for (int i = 0; i < ListSize(op, "dense_types"); ++i)
    RETURN_IF_ERROR(op.RequireRank(first + 3 * num_sparse + i, 2));
  return absl::OkStatus();
}

absl::Status CrossShape(OpContext& op) {
  for (const char* attr : {"sparse_types", "dense_types"}) {
    if (op.attrs().Type("internal_type") == DType::kString &&
        std::ranges::count(op.attrs().Types(attr), DType::kInt64) > 0) {
      return InvalidArgument("internal_type is string, but an input is int64");
    }
  }
  return RequireMatrices(op, 0, "N", "sparse_types");
}

absl::Status CrossV2Shape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(op.num_inputs() - 1, 0));
  return RequireMatrices(op, 0, "N", "sparse_types");
}

absl::Status CrossHashedShape(OpContext& op) {
  const int salt = op.num_inputs() - 1;
  RETURN_IF_ERROR(op.RequireScalars({salt - 2, salt - 1}));
  RETURN_IF_ERROR(op.RequireShape(salt, {2}));
  return RequireMatrices(op, 0, "N", "sparse_types");
}

absl::Status RaggedCrossShape(OpContext& op) {
  const int num_ragged = ListSize(op, "ragged_values_types");
  if (ListSize(op, "ragged_splits_types") != num_ragged)
    return InvalidArgument("each ragged input must have both values and row splits");
  std::string expected = std::string(ListSize(op, "dense_types"), 'D') +
                         std::string(num_ragged, 'R') +
                         std::string(ListSize(op, "sparse_values_types"), 'S');
  std::string order = op.attrs().String("input_order");
  std::sort(order.begin(), order.end());
  if (order != expected)
    return InvalidArgument("input_order must be an arrangement of '", expected, "'");
  for (int i = 0; i < num_ragged; ++i) RETURN_IF_ERROR(op.RequireRank(i, 1));
  return RequireMatrices(op, 2 * num_ragged, "Nsparse", "sparse_values_types");
}

}  // namespace

void AddFeatureCrossOps(OpRegistry& ops) {
  const auto add = [&](std::string_view name, std::string_view more_inputs, std::string_view dtype,
                       std::string_view more_attrs, ShapeRule rule) {
    ops.Add(name,
            absl::StrCat("indices: N * int64, values: sparse_types, shapes: N * int64, "
                         "dense_inputs: dense_types, ",
                         more_inputs, " -> output_indices: int64, output_values: ", dtype,
                         ", output_shape: int64"),
            absl::StrCat("N: int >= 0; sparse_types: list(int64|string) >= 0; "
                         "dense_types: list(int64|string) >= 0; ",
                         more_attrs),
            rule);
  };
  add("SparseCross", "", "out_type",
      "hashed_output: bool; num_buckets: int >= 0; hash_key: int; out_type: int64|string; "
      "internal_type: int64|string",
      CrossShape);
  add("SparseCrossV2", "sep: string", "string", "", CrossV2Shape);
  add("SparseCrossHashed", "num_buckets: int64, strong_hash: bool, salt: int64", "int64", "",
      CrossHashedShape);
  ops.Add("RaggedCross",
          "ragged_values: ragged_values_types, ragged_row_splits: ragged_splits_types, "
          "sparse_indices: Nsparse * int64, sparse_values: sparse_values_types, "
          "sparse_shape: Nsparse * int64, dense_inputs: dense_types -> "
          "output_values: out_values_type, output_row_splits: out_row_splits_type",
          "Nsparse: int >= 0; input_order: string; hashed_output: bool; num_buckets: int >= 0; "
          "hash_key: int; ragged_values_types: list(int64|string) >= 0; "
          "ragged_splits_types: list(index) >= 0; sparse_values_types: list(int64|string) >= 0; "
          "dense_types: list(int64|string) >= 0; out_values_type: int64|string; "
          "out_row_splits_type: index",
          RaggedCrossShape);
}

}  // namespace partita
