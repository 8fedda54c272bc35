// Bincount, DenseBincount and HistogramFixedWidth.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

// Empty weights stand for ones. The output is left unset so that the kernel runs, and checks the
// elements, even if there are no bins.
absl::Status BincountShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(1, 0));
  const int64_t weights = op.shape(2).num_elements();
  if (weights == 0 || weights == op.shape(0).num_elements()) return absl::OkStatus();
  return op.RequireShape(2, op.shape(0));
}

absl::Status DenseBincountShape(OpContext& op) {
  if (op.rank(0) > 2)
    return InvalidArgument("the input must have rank 2 or less, but has shape ", op.shape(0));
  if (op.shape(2).num_elements() != 0) RETURN_IF_ERROR(op.RequireShape(2, op.shape(0)));
  return op.RequireRank(1, 0);
}

absl::Status HistogramShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireShape(1, {2}));
  RETURN_IF_ERROR(op.RequireRank(2, 0));
  const int64_t bins = IntegerAt(op.value(2), 0);
  if (bins <= 0) return InvalidArgument("nbins is ", bins, ", but must be positive");
  return op.SetOutputDims(0, {bins});
}

}  // namespace

void AddHistogramOps(OpRegistry& ops) {
  ops.Add("Bincount", "arr: int32, size: int32, weights: T -> bins: T", "T: index|float32|float64",
          BincountShape);
  ops.Add("DenseBincount", "input: Tidx, size: Tidx, weights: T -> output: T",
          "Tidx: index; T: index|float32|float64; binary_output: bool = false", DenseBincountShape);
  ops.Add("HistogramFixedWidth", "values: T, value_range: T, nbins: host int32 -> out: dtype",
          "T: index|float32|float64; dtype: index = int32", HistogramShape);
}

}  // namespace partita
