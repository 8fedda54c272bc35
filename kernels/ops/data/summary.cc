// ScalarSummary, HistogramSummary, TensorSummaryV2 and MergeSummary, which are TensorFlow 1's ops
// for TensorBoard. They only make strings, which the client writes to its event files.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status OneValuePerTag(OpContext& op) {
  RETURN_IF_ERROR(op.RequireShape(1, op.shape(0)));
  return ScalarOutputs(op);
}

absl::Status OneTag(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 0));
  if (op.num_inputs() > 2) RETURN_IF_ERROR(op.RequireRank(2, 0));
  return ScalarOutputs(op);
}

}  // namespace

void AddSummaryOps(OpRegistry& ops) {
  ops.Add("ScalarSummary", "tags: string, values: T -> summary: string", "T: real", OneValuePerTag);
  ops.Add("HistogramSummary", "tag: string, values: T -> summary: string", "T: real = float32",
          OneTag);
  ops.Add("TensorSummaryV2",
          "tag: string, tensor: T, serialized_summary_metadata: string -> summary: string",
          "T: plain|string", OneTag);
  ops.Add("MergeSummary", "inputs: N * string -> summary: string", "N: int >= 1", ScalarOutputs);
}

}  // namespace partita
