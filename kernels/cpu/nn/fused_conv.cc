// Kernels for FusedPadConv2D and FusedResizeAndPadConv2D, which TensorFlow's optimize_for_inference
// tool makes. They run as the separate resize, mirror padding and convolution that they stand for.

#include <optional>
#include <utility>

#include "kernels/cpu/common/sub_op.h"
#include "kernels/cpu/common/via_float.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/attr_value.h"
#include "kernels/framework/kernel.h"

namespace partita {
namespace {

struct FusedConv {
  std::optional<SubOp> resize;
  SubOp pad;
  SubOp convolve;
};

// The last two inputs are the paddings and the filter.
absl::Status RunParts(const FusedConv& fused, KernelContext& context) {
  const KernelEnv& env = context.env();
  const int filter = context.num_inputs() - 1;
  Tensor images = context.TakeInput(0);
  if (fused.resize) {
    ASSIGN_OR_RETURN(images, fused.resize->Run(env, std::move(images), context.input(1)));
    ASSIGN_OR_RETURN(images, Convert(env, images, context.output_dtype(0)));
  }
  ASSIGN_OR_RETURN(images, fused.pad.Run(env, std::move(images), context.input(filter - 1)));
  ASSIGN_OR_RETURN(context.output(0),
                   fused.convolve.Run(env, std::move(images), context.input(filter)));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeFusedConv(const OpContext& op) {
  const int filter = op.num_inputs() - 1;
  const auto described = [&](const Shape& shape) {
    return Tensor::MetadataOnly(op.dtype(0), shape);
  };
  // Each part takes the attributes that it knows.
  Attrs attrs;
  attrs.Set("mode", op.attrs().String("mode"));
  attrs.Set("strides", op.attrs().Ints("strides"));
  attrs.Set("padding", op.attrs().String("padding"));

  FusedConv fused;
  Tensor images = described(op.shape(0));
  if (op.attrs().Has("resize_align_corners")) {
    attrs.Set("align_corners", op.attrs().Bool("resize_align_corners"));
    ASSIGN_OR_RETURN(fused.resize, SubOp::Bind("ResizeBilinear", {images, op.value(1)}, attrs));
    images = described(fused.resize->output_shape());
  }
  ASSIGN_OR_RETURN(fused.pad, SubOp::Bind("MirrorPad", {images, op.value(filter - 1)}, attrs));
  images = described(fused.pad.output_shape());
  ASSIGN_OR_RETURN(fused.convolve,
                   SubOp::Bind("Conv2D", {images, described(op.shape(filter))}, attrs));
  return MakeKernel(RunParts, std::move(fused));
}

}  // namespace

void AddFusedConvKernels(KernelRegistry& kernels) {
  for (const char* name : {"FusedPadConv2D", "FusedResizeAndPadConv2D"}) {
    kernels.Add(name, ViaFloat(MakeFusedConv));
  }
}

}  // namespace partita
