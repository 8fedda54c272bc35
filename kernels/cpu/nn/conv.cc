// The kernels of the convolution ops and their gradients, by the method that backend_choice.h
// picks.

#include "kernels/ops/nn/conv.h"

#include <optional>
#include <utility>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/via_float.h"
#include "kernels/cpu/gemm/backend_choice.h"
#include "kernels/cpu/gemm/gemm.h"
#include "kernels/cpu/nn/channel_order.h"
#include "kernels/cpu/nn/conv_direct.h"
#include "kernels/cpu/nn/conv_onednn.h"
#include "kernels/cpu/nn/depthwise.h"
#include "kernels/framework/kernel.h"

namespace partita {
namespace {

absl::Status ZeroOutput(KernelContext& context) {
  InterruptibleClear(context.output(0).mutable_data(), context.output(0).byte_size());
  return absl::OkStatus();
}

absl::Status Channelwise(const ConvGeometry& conv, KernelContext& context) {
  ConvolveChannelwise(context.runner(), conv, context.input(0).data<float>(),
                      context.input(1).data<float>(), context.output(0).mutable_data<float>());
  return absl::OkStatus();
}

struct ConvAsGemm {
  Gemm gemm;
  // Which of the op's inputs are the operands.
  int a;
  int b;
};

absl::Status Multiply(const ConvAsGemm& plan, KernelContext& context) {
  return plan.gemm.Run(context.env(), {context.input(plan.a).data(), context.input(plan.b).data(),
                                       context.output(0).mutable_data()});
}

absl::StatusOr<Kernel> MakeGemmConv(DType dtype, const ConvGeometry& conv, ConvResult result) {
  const int64_t pixels = conv.window.batch * conv.window.output_pixels();
  const int64_t inputs = conv.taps() * conv.input_channels;
  const int64_t outputs = conv.output_channels;
  GemmShape shape{.rows = pixels, .depth = inputs, .columns = outputs};
  ConvAsGemm plan{.a = 0, .b = 1};
  if (result == ConvResult::kInput) {
    shape = {.rows = pixels, .depth = outputs, .columns = inputs, .transpose_b = true};
    plan.a = 2;
  } else if (result == ConvResult::kFilter) {
    shape = {.rows = inputs, .depth = pixels, .columns = outputs, .transpose_a = true};
    plan.b = 2;
  }
  ASSIGN_OR_RETURN(plan.gemm, Gemm::Create(dtype, shape));
  return MakeKernel(Multiply, std::move(plan));
}

absl::StatusOr<Kernel> MakeChannelsLast(DType dtype, const ConvGeometry& conv, ConvResult result) {
  using enum ConvMethod;
  const auto [preferred, fallback] = ChooseConvMethod(dtype, conv, result);
  if (preferred == kOneDnnPlainFilter || preferred == kOneDnnPackedFilter) {
    using enum DnnConv::FilterLayout;
    std::optional<Kernel> kernel =
        MakeDnnConv(conv, result, preferred == kOneDnnPlainFilter ? kPlain : kPacked);
    if (kernel) return *std::move(kernel);
  }
  if (fallback == kGemm) return MakeGemmConv(dtype, conv, result);
  if (fallback == kDepthwise) return MakeKernel(Channelwise, conv);
  return MakeDirectConv(dtype, conv, result);
}

template <ConvResult kResult>
absl::StatusOr<Kernel> MakeConv(const OpContext& op) {
  ASSIGN_OR_RETURN(const ConvGeometry conv, ConvGeometryOf(op, kResult));
  for (const Shape* shape : {&conv.input_shape, &conv.filter_shape, &conv.output_shape}) {
    if (shape->num_elements() == 0) return Kernel(ZeroOutput);
  }
  ASSIGN_OR_RETURN(Kernel kernel, MakeChannelsLast(op.output_dtype(0), conv, kResult));
  ImagePorts images{.output = kResult != ConvResult::kFilter};
  if (kResult != ConvResult::kInput) images.inputs.push_back(0);
  if (kResult != ConvResult::kOutput) images.inputs.push_back(2);
  return InChannelOrder(op, conv.window, std::move(images), std::move(kernel));
}

}  // namespace

void AddConvKernels(KernelRegistry& kernels) {
  for (const char* name : {"Conv", "Conv2D", "Conv3D", "DepthwiseConv2dNative"}) {
    kernels.Add(name, ViaFloat(MakeConv<ConvResult::kOutput>));
  }
  for (const char* name : {"Conv2DBackpropInput", "Conv2DBackpropInputV2", "Conv3DBackpropInput",
                           "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput"}) {
    kernels.Add(name, ViaFloat(MakeConv<ConvResult::kInput>));
  }
  for (const char* name : {"Conv2DBackpropFilter", "Conv2DBackpropFilterV2", "Conv3DBackpropFilter",
                           "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter"}) {
    kernels.Add(name, ViaFloat(MakeConv<ConvResult::kFilter>));
  }
}

}  // namespace partita
