// Kernels for Slice, StridedSlice, StridedSliceGrad and TensorStridedSliceUpdate.

#include "kernels/ops/array/slice.h"

#include "kernels/cpu/common/strided_copy.h"
#include "kernels/framework/kernel.h"

namespace partita {
namespace {

absl::StatusOr<Kernel> MakeStridedSliceGrad(const OpContext& op) {
  ASSIGN_OR_RETURN(const StridedView slice, StridedSliceGradView(op));
  const DType dtype = op.output_dtype(0);
  const int64_t count = op.output_shape(0).num_elements();
  const bool covers_all = op.shape(4).num_elements() == count;
  return [clear = StridedCopy::Fill(dtype, covers_all ? 0 : count), zero = ZeroElement(dtype),
          write = StridedCopy::Write(dtype, slice)](KernelContext& context) -> absl::Status {
    std::byte* output = context.output(0).mutable_data();
    RETURN_IF_ERROR(clear.Run(context, zero, output));
    return write.Run(context, context.input(4).data(), output);
  };
}

absl::Status UpdateSlice(const StridedCopy& assign, KernelContext& context) {
  RETURN_IF_ERROR(StartOutputFromInput(context));
  return assign.Run(context, context.input(4).data(), context.output(0).mutable_data());
}

absl::StatusOr<Kernel> MakeSliceUpdate(const OpContext& op) {
  ASSIGN_OR_RETURN(const StridedView slice, StridedSliceView(op));
  ASSIGN_OR_RETURN(const StridedView value, AssignedView(op.shape(4), slice));
  return MakeKernel(UpdateSlice, StridedCopy(op.dtype(0), value, slice));
}

}  // namespace

void AddSliceKernels(KernelRegistry& kernels) {
  kernels.Add("Slice", ViewKernelFactory<SliceView>);
  kernels.Add("StridedSlice", ViewKernelFactory<StridedSliceView>);
  kernels.Add("StridedSliceGrad", MakeStridedSliceGrad);
  kernels.Add("TensorStridedSliceUpdate", MakeSliceUpdate);
}

}  // namespace partita
