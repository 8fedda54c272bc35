// Kernels for InplaceUpdate, InplaceAdd and InplaceSub.

#include <optional>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/simd/loops.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// With no `combine`, an update replaces its row. Indices wrap around.
absl::Status UpdateRows(const std::optional<BinaryLoop>& combine, KernelContext& context) {
  Tensor& output = context.output(0) = context.TakeInput(0);
  if (output.size() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(output, EnsureUnique(std::move(output), context.allocator()));
  const Tensor& updates = context.input(2);
  const RowLayout layout(output, 1);
  const int64_t rows = output.dim(0);
  for (int64_t i = 0; i < updates.dim(0); ++i) {
    PollInterrupt(layout.size());
    const int64_t row = (context.input(1).data<int32_t>()[i] % rows + rows) % rows;
    if (combine) {
      std::byte* target = layout.Of(output, row);
      combine->Run(target, layout.Of(updates, i), target, layout.size());
    } else {
      layout.Copy(updates, i, output, row);
    }
  }
  return absl::OkStatus();
}

KernelFactory Combining(std::string_view combine_op) {
  return [=](const OpContext& op) -> absl::StatusOr<Kernel> {
    ASSIGN_OR_RETURN(const BinaryLoop combine, BinaryLoop::Find(combine_op, op.dtype(0)));
    return MakeKernel(UpdateRows, combine);
  };
}

absl::Status ReplaceRows(KernelContext& context) { return UpdateRows(std::nullopt, context); }

}  // namespace

void AddRowUpdateKernels(KernelRegistry& kernels) {
  kernels.Add("InplaceUpdate", ReplaceRows);
  kernels.Add("InplaceAdd", Combining("Add"));
  kernels.Add("InplaceSub", Combining("Sub"));
}

}  // namespace partita
