// ExtractImagePatches, ExtractVolumePatches, and the morphological Dilation2D with its gradients.
// They visit each position of each window over channels-last images.

#include "kernels/ops/nn/patches.h"

#include <string>

#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status PatchesShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Window window, PatchWindowOf(op));
  int64_t depth = op.shape(0)[-1];
  for (const WindowAxis& axis : window.axes) depth = SaturatingMultiply(depth, axis.taps);
  return op.SetOutputDims(0, window.OutputDims({&window.batch, 1}, depth));
}

absl::StatusOr<Shape> Dilated(const OpContext& op) {
  ASSIGN_OR_RETURN(const Window window, PatchWindowOf(op));
  return Shape::Create(window.OutputDims({&window.batch, 1}, op.shape(0)[-1]));
}

absl::Status DilationShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape dilated, Dilated(op));
  return op.SetOutput(0, dilated);
}

template <int kInput>
absl::Status DilationGradShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape dilated, Dilated(op));
  RETURN_IF_ERROR(op.RequireShape(2, dilated));
  return op.SetOutput(0, op.shape(kInput));
}

absl::StatusOr<Dims> Taps(const OpContext& op, int spatial_rank) {
  if (op.num_inputs() == 1) return SpatialSetting(op.attrs(), "ksizes", spatial_rank);
  RETURN_IF_ERROR(op.RequireRank(1, 3));
  const Shape& filter = op.shape(1);
  RETURN_IF_ERROR(op.RequireShape(1, {filter[0], filter[1], op.shape(0)[-1]}));
  return filter.Sub(0, 2).dims();
}

}  // namespace

absl::StatusOr<Window> PatchWindowOf(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  const int spatial_rank = op.name() == "ExtractVolumePatches" ? 3 : 2;
  RETURN_IF_ERROR(op.RequireRank(0, spatial_rank + 2));
  ASSIGN_OR_RETURN(const Dims taps, Taps(op, spatial_rank));
  ASSIGN_OR_RETURN(const Dims strides, SpatialSetting(attrs, "strides", spatial_rank));
  Dims rates(spatial_rank, 1);
  if (attrs.Has("rates")) {
    ASSIGN_OR_RETURN(rates, SpatialSetting(attrs, "rates", spatial_rank));
  }
  return SlideWindow(attrs, op.shape(0), taps, strides, rates);
}

void AddPatchesOps(OpRegistry& ops) {
  const std::string planar =
      "strides: list(int) >= 4; rates: list(int) >= 4; padding: 'SAME'|'VALID'; ";
  ops.Add("ExtractImagePatches", "images: T -> patches: T",
          planar + "ksizes: list(int) >= 4; T: plain", PatchesShape);
  ops.Add("ExtractVolumePatches", "input: T -> patches: T",
          "ksizes: list(int) >= 5; strides: list(int) >= 5; T: real; padding: 'SAME'|'VALID'",
          PatchesShape);
  const std::string dilation = planar + "T: real";
  ops.Add("Dilation2D", "input: T, filter: T -> output: T", dilation, DilationShape);
  ops.Add("Dilation2DBackpropInput", "input: T, filter: T, out_backprop: T -> in_backprop: T",
          dilation, DilationGradShape<0>);
  ops.Add("Dilation2DBackpropFilter", "input: T, filter: T, out_backprop: T -> filter_backprop: T",
          dilation, DilationGradShape<1>);
}

}  // namespace partita
