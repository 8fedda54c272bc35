// The singular value decomposition.

#include <algorithm>

#include "kernels/ops/families.h"
#include "kernels/ops/op_context.h"

namespace partita {
namespace {

absl::Status SvdShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 2));
  const Dims batch = op.shape(0).Sub(0, op.rank(0) - 2).dims();
  const int64_t rows = op.shape(0)[-2];
  const int64_t columns = op.shape(0)[-1];
  const int64_t values = std::min(rows, columns);
  RETURN_IF_ERROR(op.SetOutputDims(0, Join(batch, Dims{values})));
  if (!op.attrs().Bool("compute_uv")) {
    RETURN_IF_ERROR(op.SetOutput(1, Shape()));
    return op.SetOutput(2, Shape());
  }
  const bool full = op.attrs().Bool("full_matrices");
  RETURN_IF_ERROR(op.SetOutputDims(1, Join(batch, Dims{rows, full ? rows : values})));
  return op.SetOutputDims(2, Join(batch, Dims{columns, full ? columns : values}));
}

}  // namespace

void AddSvdOps(OpRegistry& ops) {
  ops.Add("Svd", "input: T -> s: T, u: T, v: T",
          "compute_uv: bool = true; full_matrices: bool = false; T: floating|complex", SvdShape);
}

}  // namespace partita
