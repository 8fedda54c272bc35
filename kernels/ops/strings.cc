// The string ops with which savers build their paths.

#include "kernels/ops/families.h"
#include "kernels/ops/op_context.h"

namespace partita {
namespace {

// Scalars go with any shape.
absl::Status JoinShape(OpContext& op) {
  Shape shape;
  for (int i = 0; i < op.num_inputs(); ++i) {
    if (op.rank(i) == 0) continue;
    if (shape.rank() > 0) RETURN_IF_ERROR(op.RequireShape(i, shape));
    shape = op.shape(i);
  }
  return op.SetOutput(0, shape);
}

}  // namespace

void AddStringOps(OpRegistry& ops) {
  ops.Add("StringJoin", "inputs: N * string -> output: string",
          "N: int >= 0; separator: string = ''", JoinShape);
  ops.Add("StaticRegexFullMatch", "input: string -> output: bool", "pattern: string",
          ShapeOfFirstInput);
  ops.Add("ShardedFilename",
          "basename: string, shard: int32, num_shards: int32 -> filename: string", "",
          ScalarInputsAndOutputs);
}

}  // namespace partita
