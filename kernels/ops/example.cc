#include <algorithm>

#include "kernels/ops/families.h"
#include "kernels/ops/op_context.h"

namespace partita {
namespace {

// A dense feature whose first size is open takes any number of blocks, and is
// padded with a default of one element. Another has a whole default, or none.
absl::Status CheckDense(const PartialShape& shape, const Shape& fallback) {
  const std::span<const int64_t> dims = shape.dims();
  const bool is_open = !dims.empty() && dims[0] < 0;
  if (!shape.has_rank() || std::ranges::count(dims, -1) > (is_open ? 1 : 0)) {
    return InvalidArgument(
        "only the first size of a dense feature may be unknown, but its shape is ", shape);
  }
  if (is_open ? fallback.num_elements() == 1
              : fallback.num_elements() == 0 || shape.Accepts(fallback))
    return absl::OkStatus();
  return InvalidArgument("a default of shape ", fallback, " does not suit a feature of shape ",
                         shape);
}

absl::Status ParseExampleShape(OpContext& op) {
  constexpr int kFirstDefault = 5;
  const Attrs& attrs = op.attrs();
  const std::vector<PartialShape>& shapes = attrs.Shapes("dense_shapes");
  if (shapes.size() != attrs.Types("Tdense").size() ||
      attrs.Int("num_sparse") != std::ssize(attrs.Types("sparse_types")) ||
      attrs.Types("ragged_value_types").size() != attrs.Types("ragged_split_types").size()) {
    return InvalidArgument("its attributes disagree on how many features there are");
  }
  if (op.rank(0) > 1) return op.RequireRank(0, 1);
  if (op.shape(1).num_elements() > 0) RETURN_IF_ERROR(op.RequireShape(1, op.shape(0)));
  const std::initializer_list<std::pair<int, int64_t>> keys = {
      {2, attrs.Int("num_sparse")},
      {3, std::ssize(shapes)},
      {4, std::ssize(attrs.Types("ragged_value_types"))}};
  for (const auto& [input, count] : keys) {
    if (op.shape(input).num_elements() != count) return op.RequireShape(input, {count});
  }
  for (int i = 0; i < std::ssize(shapes); ++i)
    RETURN_IF_ERROR(CheckDense(shapes[i], op.shape(kFirstDefault + i)));
  return absl::OkStatus();
}

}  // namespace

void AddExampleOps(OpRegistry& ops) {
  ops.Add(
      "ParseExampleV2",
      "serialized: string, names: string, sparse_keys: string, dense_keys: string, "
      "ragged_keys: string, dense_defaults: Tdense -> sparse_indices: num_sparse * int64, "
      "sparse_values: sparse_types, sparse_shapes: num_sparse * int64, dense_values: Tdense, "
      "ragged_values: ragged_value_types, ragged_row_splits: ragged_split_types",
      "Tdense: list(float32|int64|string); num_sparse: int >= 0; "
      "sparse_types: list(float32|int64|string); ragged_value_types: list(float32|int64|string); "
      "ragged_split_types: list(index); dense_shapes: list(shape)",
      ParseExampleShape);
}

}  // namespace partita
