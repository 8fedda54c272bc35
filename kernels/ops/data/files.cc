// SaveV2, RestoreV2, MergeV2Checkpoints, ShardedFilename, ShardedFilespec, ReadFile and WriteFile.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

// Checks for one prefix, and then for a name and a slice for each of `count` tensors.
absl::Status CheckCheckpointInputs(const OpContext& op, int count) {
  if (op.shape(0).num_elements() != 1) return op.RequireRank(0, 0);
  for (const int input : {1, 2}) {
    if (op.shape(input).num_elements() != count) return op.RequireShape(input, {count});
  }
  return absl::OkStatus();
}

absl::Status RestoreShape(OpContext& op) { return CheckCheckpointInputs(op, op.num_outputs()); }

absl::Status SaveShape(OpContext& op) { return CheckCheckpointInputs(op, op.num_inputs() - 3); }

absl::Status MergeShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 1));
  return op.RequireRank(1, 0);
}

}  // namespace

void AddFilesOps(OpRegistry& ops) {
  ops.Add("SaveV2",
          "prefix: string, tensor_names: string, shape_and_slices: string, tensors: dtypes ->",
          "dtypes: list(type) >= 1", SaveShape, kHasEffect);
  ops.Add("MergeV2Checkpoints", "checkpoint_prefixes: string, destination_prefix: string ->",
          "delete_old_dirs: bool = true; allow_missing_files: bool = false", MergeShape,
          kHasEffect);
  ops.Add("ReadFile", "filename: string -> contents: string", "", ScalarInputsAndOutputs,
          kStateful);
  ops.Add("WriteFile", "filename: string, contents: string ->", "", ScalarInputs, kHasEffect);
  ops.Add("ShardedFilename",
          "basename: string, shard: int32, num_shards: int32 -> filename: string", "",
          ScalarInputsAndOutputs);
  ops.Add("ShardedFilespec", "basename: string, num_shards: int32 -> filename: string", "",
          ScalarInputsAndOutputs);
  ops.Add("RestoreV2",
          "prefix: string, tensor_names: string, shape_and_slices: string -> tensors: dtypes",
          "dtypes: list(type) >= 1", RestoreShape, kStateful);
}

}  // namespace partita
