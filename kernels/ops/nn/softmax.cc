// Softmax, LogSoftmax, SoftmaxCrossEntropyWithLogits and SparseSoftmaxCrossEntropyWithLogits.

#include "kernels/framework/broadcast.h"
#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"

namespace partita {
namespace {

absl::Status SoftmaxShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 1));
  return ShapeOfFirstInput(op);
}

absl::Status CrossEntropyShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape shape, BroadcastShapes(op.shape(0), op.shape(1)));
  if (shape.rank() != 2) {
    return InvalidArgument("features and labels must broadcast to rank 2, but have shapes ",
                           op.shape(0), " and ", op.shape(1));
  }
  RETURN_IF_ERROR(op.SetOutput(0, {shape[0]}));
  return op.SetOutput(1, shape);
}

absl::Status SparseCrossEntropyShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 2));
  const Shape& shape = op.shape(0);
  RETURN_IF_ERROR(op.RequireShape(1, {shape[0]}));
  if (shape[1] == 0) {
    return InvalidArgument("there must be at least one class, but features has shape ", shape);
  }
  RETURN_IF_ERROR(op.SetOutput(0, {shape[0]}));
  return op.SetOutput(1, shape);
}

}  // namespace

void AddSoftmaxOps(OpRegistry& ops) {
  ops.Add("Softmax", "logits: T -> softmax: T", "T: floating", SoftmaxShape, kInPlace);
  ops.Add("LogSoftmax", "logits: T -> logsoftmax: T", "T: floating", SoftmaxShape, kInPlace);
  ops.Add("SoftmaxCrossEntropyWithLogits", "features: T, labels: T -> loss: T, backprop: T",
          "T: floating", CrossEntropyShape);
  ops.Add("SparseSoftmaxCrossEntropyWithLogits",
          "features: T, labels: Tlabels -> loss: T, backprop: T",
          "T: floating; Tlabels: index = int64", SparseCrossEntropyShape);

  ops.Mark({"Softmax"}, kNoAliasing, OpRole::kSoftmax);
  ops.Mark({"LogSoftmax", "SparseSoftmaxCrossEntropyWithLogits"}, kNoAliasing);
}

}  // namespace partita
