// EditDistance, the Levenshtein distance between the innermost rows of two sparse tensors.

#include <algorithm>

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"
#include "kernels/ops/sparse/sparse.h"

namespace partita {
namespace {

// The dense shape of the sparse tensor whose three inputs start at `indices`.
absl::StatusOr<Shape> DenseShape(const OpContext& op, int indices) {
  RETURN_IF_ERROR(RequireSparse(op, indices));
  return op.ShapeInput(indices + 2);
}

absl::Status EditDistanceShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape hypothesis, DenseShape(op, 0));
  ASSIGN_OR_RETURN(const Shape truth, DenseShape(op, 3));
  if (hypothesis.rank() != truth.rank() || truth.rank() < 2) {
    return InvalidArgument(
        "the hypothesis and the truth must have one rank, of 2 or more, but have shapes ",
        hypothesis, " and ", truth);
  }
  Dims dims;
  for (int axis = 0; axis < truth.rank() - 1; ++axis)
    dims.push_back(std::max(hypothesis[axis], truth[axis]));
  if (std::ranges::count(dims, 0) > 0)
    return InvalidArgument("shapes ", hypothesis, " and ", truth, " have no rows to compare");
  return op.SetOutputDims(0, dims);
}

}  // namespace

void AddEditDistanceOps(OpRegistry& ops) {
  ops.Add("EditDistance",
          "hypothesis_indices: int64, hypothesis_values: T, hypothesis_shape: host int64, "
          "truth_indices: int64, truth_values: T, truth_shape: host int64 -> output: float32",
          "normalize: bool = true; T: plain|string", EditDistanceShape);
}

}  // namespace partita
