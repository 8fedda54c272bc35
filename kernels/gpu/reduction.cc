// GPU kernels for Sum, Mean, Prod, Max, Min, All, Any, L2Loss and BiasAddGrad.

#include "kernels/framework/op_role.h"
#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/pointwise.h"
#include "kernels/gpu/reducer.h"
#include "kernels/gpu/source.h"
#include "kernels/ops/math/elementwise.h"

namespace partita::gpu {
namespace {

absl::Status Reduce(const Reducer& reducer, KernelContext& context) {
  return reducer.Run(LauncherOf(context), context.input(0), context.output(0));
}

KernelFactory ReducesWith(std::string_view combine) {
  return [combine](const OpContext& op) -> absl::StatusOr<Kernel> {
    const int64_t size = op.shape(0).num_elements();
    if (size == 0) return Declined();
    const OpRole role = op.operation().def->role;
    ASSIGN_OR_RETURN(const AxisSet reduced, role == OpRole::kBiasAddGrad
                                                ? AxisSet().set().reset(BiasAxis(op))
                                                : ReducedAxes(op));
    const int64_t divisor = role == OpRole::kMean ? size / op.output_shape(0).num_elements() : 1;
    return MakeKernel(Reduce, Reducer(combine, op.dtype(0), op.shape(0), reduced, divisor));
  };
}

absl::StatusOr<Kernel> MakeL2Loss(const OpContext& op) {
  if (op.shape(0).num_elements() == 0) return Declined();
  const Operand all = Operand::Dense(op.dtype(0), op.shape(0));
  ASSIGN_OR_RETURN(const Pointwise square, Pointwise::Create({all}, {all}, "y0 = x0 * x0;"));
  const Reducer halved_sum("Sum", op.dtype(0), op.shape(0), AxisSet().set(), /*divisor=*/2);
  return [square, halved_sum](KernelContext& context) -> absl::Status {
    const Tensor& input = context.input(0);
    ASSIGN_OR_RETURN(const Tensor squares, context.Allocate(input.dtype(), input.shape()));
    RETURN_IF_ERROR(square.Run(LauncherOf(context), {&input, &squares}));
    return halved_sum.Run(LauncherOf(context), squares, context.output(0));
  };
}

}  // namespace

void AddReductionKernels(GpuKernels& kernels) {
  constexpr DTypeSet kOrdered = kNumbers | DTypeSet{DType::kBool};
  kernels.Add({"Sum", "BiasAddGrad"}, {.factory = ReducesWith("Sum"), .dtypes = kNumbers});
  kernels.Add({"Mean"}, {.factory = ReducesWith("Sum"), .dtypes = kFloats});
  kernels.Add({"Prod"}, {.factory = ReducesWith("Product"), .dtypes = kNumbers});
  kernels.Add({"Max", "Any"}, {.factory = ReducesWith("Largest"), .dtypes = kOrdered});
  kernels.Add({"Min", "All"}, {.factory = ReducesWith("Smallest"), .dtypes = kOrdered});
  kernels.Add({"L2Loss"}, {.factory = MakeL2Loss, .dtypes = kFloats});
}

}  // namespace partita::gpu
