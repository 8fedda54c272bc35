// Kernels for SpaceToBatch, BatchToSpace, their ND forms, SpaceToDepth and DepthToSpace.

#include "kernels/ops/array/space_blocks.h"

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/framework/kernel.h"

namespace partita {
namespace {

// Writes the input into the images with margins, and reads the output from them.
struct ThroughMargins {
  Shape with_margins;
  StridedCopy write;
  StridedCopy read;
};

absl::Status CopyThroughMargins(const ThroughMargins& copy, KernelContext& context) {
  const Tensor& input = context.input(0);
  const bool is_covered = input.size() == copy.with_margins.num_elements();
  ASSIGN_OR_RETURN(Tensor images, (is_covered ? Tensor::Allocate : InterruptibleZeros)(
                                      context.allocator(), input.dtype(), copy.with_margins));
  RETURN_IF_ERROR(copy.write.Run(context, input.data(), images.mutable_data()));
  return copy.read.Run(context, images.data(), context.output(0).mutable_data());
}

absl::StatusOr<Kernel> MakeSpaceToBatch(const OpContext& op) {
  ASSIGN_OR_RETURN(const BatchedBlocks blocks, BatchedBlocksOf(op));
  if (blocks.with_margins == blocks.without_margins)
    return MakeViewKernel(op, blocks.in_batch_order);
  return MakeKernel(CopyThroughMargins,
                    {blocks.with_margins, StridedCopy::Write(op.dtype(0), blocks.interior),
                     StridedCopy::Read(op.dtype(0), blocks.in_batch_order)});
}

absl::StatusOr<Kernel> MakeBatchToSpace(const OpContext& op) {
  ASSIGN_OR_RETURN(const BatchedBlocks blocks, BatchedBlocksOf(op));
  const StridedCopy write = StridedCopy::Write(op.dtype(0), blocks.in_batch_order);
  if (blocks.with_margins == blocks.without_margins) {
    return [write](KernelContext& context) {
      return write.Run(context, context.input(0).data(), context.output(0).mutable_data());
    };
  }
  return MakeKernel(CopyThroughMargins,
                    {blocks.with_margins, write, StridedCopy::Read(op.dtype(0), blocks.interior)});
}

}  // namespace

void AddSpaceBlocksKernels(KernelRegistry& kernels) {
  for (const char* name : {"SpaceToBatch", "SpaceToBatchND"}) kernels.Add(name, MakeSpaceToBatch);
  for (const char* name : {"BatchToSpace", "BatchToSpaceND"}) kernels.Add(name, MakeBatchToSpace);
  for (const char* name : {"SpaceToDepth", "DepthToSpace"}) {
    kernels.Add(name, ViewKernelFactory<DepthBlocksView>);
  }
}

}  // namespace partita
