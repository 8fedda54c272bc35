// Ops on each string of a tensor.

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

absl::Status ShapeWithScalars(OpContext& op) {
  for (int i = 1; i < op.num_inputs(); ++i) RETURN_IF_ERROR(op.RequireRank(i, 0));
  return ShapeOfFirstInput(op);
}

}  // namespace

void AddStringOps(OpRegistry& ops) {
  for (const char* name : {"StringLower", "StringUpper"}) {
    ops.Add(name, "input: string -> output: string", "encoding: ''|'utf-8' = ''",
            ShapeOfFirstInput);
  }
  ops.Add("StringToHashBucketFast", "input: string -> output: int64", "num_buckets: int >= 1",
          ShapeOfFirstInput);
  ops.Add("RegexFullMatch", "input: string, pattern: host string -> output: bool", "",
          ShapeWithScalars);
  ops.Add("RegexReplace",
          "input: string, pattern: host string, rewrite: host string -> output: string",
          "replace_global: bool = true", ShapeWithScalars);
  ops.Add("StaticRegexReplace", "input: string -> output: string",
          "pattern: string; rewrite: string; replace_global: bool = true", ShapeOfFirstInput);
  ops.Add("StringJoin", "inputs: N * string -> output: string",
          "N: int >= 0; separator: string = ''", JoinShape);
  ops.Add("StaticRegexFullMatch", "input: string -> output: bool", "pattern: string",
          ShapeOfFirstInput);
  ops.Add("ShardedFilename",
          "basename: string, shard: int32, num_shards: int32 -> filename: string", "",
          ScalarInputsAndOutputs);
}

}  // namespace partita
