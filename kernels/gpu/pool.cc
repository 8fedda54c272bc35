// GPU kernels for MaxPool, AvgPool and their gradients, on cuDNN.

#include "kernels/ops/nn/pool.h"

#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/images.h"
#include "kernels/gpu/launcher.h"

namespace partita::gpu {
namespace {

absl::Status Pool(const Thunk& thunk, KernelContext& context) {
  return LauncherOf(context).Launch(thunk, {&context.input(0), &context.output(0)});
}

absl::Status MaxGradient(const Thunk& thunk, KernelContext& context) {
  return LauncherOf(context).Launch(
      thunk, {&context.input(0), &context.input(1), &context.input(2), &context.output(0)});
}

// The gradients stand in for the input and the output, which are not read.
absl::Status AverageGradient(const Thunk& thunk, KernelContext& context) {
  return LauncherOf(context).Launch(
      thunk, {&context.output(0), &context.input(1), &context.input(1), &context.output(0)});
}

GpuKernel PoolKernel(bool is_max, bool is_gradient) {
  const auto factory = [=](const OpContext& op) -> absl::StatusOr<Kernel> {
    ASSIGN_OR_RETURN(const PoolGeometry pool, PoolGeometryOf(op));
    const Window& window = pool.window;
    if (!SuitsLibraries(pool.input_shape) || !SuitsLibraries(pool.output_shape) ||
        !SuitsLibraries(window))
      return Declined();
    const PoolingCall call{
        .is_max = is_max,
        .is_gradient = is_gradient,
        .input = ImagesOf(window, window.batch, pool.channels, &WindowAxis::input),
        .output = ImagesOf(window, window.batch, pool.channels, &WindowAxis::output),
        .window = AlongAxes(window, &WindowAxis::taps),
        .padding = AlongAxes(window, &WindowAxis::pad_before),
        .strides = AlongAxes(window, &WindowAxis::stride)};
    const auto gradient = is_max ? MaxGradient : AverageGradient;
    return MakeKernel(is_gradient ? gradient : Pool, Thunk(LibraryCall(call)));
  };
  return {.factory = factory, .dtypes = {DType::kFloat32}};
}

}  // namespace

void AddPoolKernels(GpuKernels& kernels) {
  kernels.Add({"MaxPool", "MaxPoolV2", "MaxPool3D"},
              PoolKernel(/*is_max=*/true, /*is_gradient=*/false));
  kernels.Add({"AvgPool", "AvgPool3D"}, PoolKernel(/*is_max=*/false, /*is_gradient=*/false));
  GpuKernel max_gradient = PoolKernel(/*is_max=*/true, /*is_gradient=*/true);
  kernels.Add({"MaxPoolGrad", "MaxPoolGradV2"}, max_gradient);
  // As in TensorFlow, the CPU gives the gradient to all that tie for the largest, and a GPU to one.
  max_gradient.is_only_by_request = true;
  kernels.Add({"MaxPool3DGrad"}, max_gradient);
  kernels.Add({"AvgPoolGrad", "AvgPool3DGrad"}, PoolKernel(/*is_max=*/false, /*is_gradient=*/true));
}

}  // namespace partita::gpu
