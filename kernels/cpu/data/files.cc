// Kernels for SaveV2, RestoreV2, MergeV2Checkpoints, ShardedFilename, ShardedFilespec, ReadFile and
// WriteFile.

#include "absl/strings/str_format.h"
#include "formats/checkpoint/checkpoint_reader.h"
#include "formats/checkpoint/checkpoint_writer.h"
#include "formats/io/bulk_io.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

absl::Status ReadFile(KernelContext& context) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file,
                   context.files().Open(context.input(0).scalar<std::string>()));
  ASSIGN_OR_RETURN(*context.output(0).mutable_data<std::string>(),
                   file->ReadAll(context.allocator().available()));
  return absl::OkStatus();
}

absl::Status WriteFile(KernelContext& context) {
  ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> file,
                   context.files().Create(context.input(0).scalar<std::string>()));
  RETURN_IF_ERROR(InterruptibleAppend(*file, context.input(1).scalar<std::string>()));
  return file->Publish();
}

// ShardedFilespec has no input for the shard, and gives a pattern that matches all of them.
absl::Status NameShard(KernelContext& context) {
  const std::string shard = context.num_inputs() == 3
                                ? absl::StrFormat("%05d", context.input(1).scalar<int32_t>())
                                : "?????";
  *context.output(0).mutable_data<std::string>() =
      absl::StrFormat("%s-%s-of-%05d", context.input(0).scalar<std::string>(), shard,
                      context.inputs().back()->scalar<int32_t>());
  return absl::OkStatus();
}

absl::Status Restore(KernelContext& context) {
  const auto& prefix = context.input(0).scalar<std::string>();
  ASSIGN_OR_RETURN(CheckpointReader reader,
                   CheckpointReader::Open(context.files(), prefix, context.allocator()));
  for (int i = 0; i < context.num_outputs(); ++i) {
    PollInterrupt(Interrupt::kInterval);
    const std::string& name = context.input(1).data<std::string>()[i];
    ASSIGN_OR_RETURN(const std::optional<TensorSlice> slice,
                     TensorSlice::Parse(context.input(2).data<std::string>()[i]));
    ASSIGN_OR_RETURN(Tensor tensor, reader.Read(name, slice));
    RETURN_IF_ERROR(WithContext(context.SetOutput(i, std::move(tensor)), "'", name,
                                "' in checkpoint '", prefix, "'"));
  }
  return absl::OkStatus();
}

absl::Status Save(KernelContext& context) {
  ASSIGN_OR_RETURN(
      CheckpointWriter writer,
      CheckpointWriter::Create(context.files(), context.input(0).scalar<std::string>()));
  for (int i = 0; i < context.input(1).size(); ++i) {
    PollInterrupt(Interrupt::kInterval);
    ASSIGN_OR_RETURN(const std::optional<TensorSlice> slice,
                     TensorSlice::Parse(context.input(2).data<std::string>()[i]));
    RETURN_IF_ERROR(
        writer.Add(context.input(1).data<std::string>()[i], context.input(3 + i), slice));
  }
  return writer.Finish();
}

absl::Status MergeShards(const MergeOptions& options, KernelContext& context) {
  return MergeCheckpoints(context.files(), context.input(0).values<std::string>(),
                          context.input(1).scalar<std::string>(), options);
}

absl::StatusOr<Kernel> MakeMerge(const OpContext& op) {
  return MakeKernel(MergeShards, {.delete_old_folders = op.attrs().Bool("delete_old_dirs"),
                                  .allow_missing = op.attrs().Bool("allow_missing_files")});
}

}  // namespace

void AddFilesKernels(KernelRegistry& kernels) {
  kernels.Add("SaveV2", Save);
  kernels.Add("MergeV2Checkpoints", MakeMerge);
  kernels.Add("ReadFile", ReadFile);
  kernels.Add("WriteFile", WriteFile);
  for (const char* name : {"ShardedFilename", "ShardedFilespec"}) kernels.Add(name, NameShard);
  kernels.Add("RestoreV2", Restore);
}

}  // namespace partita
