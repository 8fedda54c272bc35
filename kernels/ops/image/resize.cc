// ResizeBilinear, ResizeBicubic, ResizeArea, ResizeNearestNeighbor, ScaleAndTranslate and their
// gradients.

#include "kernels/framework/op_registry.h"
#include "kernels/ops/image/image_checks.h"

namespace partita {
namespace {

absl::Status CheckAlignment(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  if (attrs.Has("half_pixel_centers") && attrs.Bool("half_pixel_centers") &&
      attrs.Bool("align_corners")) {
    return InvalidArgument("align_corners and half_pixel_centers cannot both be set");
  }
  return absl::OkStatus();
}

absl::Status ResizeShape(OpContext& op) {
  RETURN_IF_ERROR(CheckAlignment(op));
  RETURN_IF_ERROR(RequireImages(op, 0));
  if (op.shape(0)[3] == 0) return InvalidArgument("the images have no channels");
  return SetResizedOutput(op, op.shape(0)[0], 1);
}

absl::Status GradientShape(OpContext& op) {
  RETURN_IF_ERROR(CheckAlignment(op));
  RETURN_IF_ERROR(RequireImages(op, 0));
  RETURN_IF_ERROR(RequireImages(op, 1));
  return op.SetOutputDims(0, {op.shape(0)[0], op.shape(1)[1], op.shape(1)[2], op.shape(0)[3]});
}

absl::Status NearestGradientShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 4));
  return SetResizedOutput(op, op.shape(0)[0], 1);
}

template <ShapeRule kRule>
absl::Status WithScaleAndTranslation(OpContext& op) {
  RETURN_IF_ERROR(op.RequireShape(2, {2}));
  RETURN_IF_ERROR(op.RequireShape(3, {2}));
  return kRule(op);
}

}  // namespace

void AddResizeOps(OpRegistry& ops) {
  constexpr std::string_view kToFloat = "images: T, size: host int32 -> resized_images: float32";
  constexpr std::string_view kAligned =
      "align_corners: bool = false; half_pixel_centers: bool = false; T: ";
  const std::string real = absl::StrCat(kAligned, "real");
  ops.Add("ResizeBilinear", kToFloat, real, ResizeShape);
  ops.Add("ResizeBicubic", kToFloat, real, ResizeShape);
  ops.Add("ResizeArea", kToFloat, "align_corners: bool = false; T: real", ResizeShape);
  ops.Add("ResizeNearestNeighbor", "images: T, size: host int32 -> resized_images: T", real,
          ResizeShape);
  for (const char* name : {"ResizeBilinearGrad", "ResizeBicubicGrad"}) {
    ops.Add(name, "grads: float32, original_image: T -> output: T",
            absl::StrCat(kAligned, "floating"), GradientShape);
  }
  ops.Add("ResizeNearestNeighborGrad", "grads: T, size: host int32 -> output: T",
          absl::StrCat(kAligned, "floating|uint8|int8|int32"), NearestGradientShape);

  constexpr std::string_view kFiltered =
      "kernel_type: string = 'lanczos3'; antialias: bool = true; T: ";
  ops.Add("ScaleAndTranslate",
          "images: T, size: host int32, scale: float32, translation: float32 "
          "-> resized_images: float32",
          absl::StrCat(kFiltered, "real"), WithScaleAndTranslation<ResizeShape>);
  ops.Add("ScaleAndTranslateGrad",
          "grads: T, original_image: T, scale: float32, translation: float32 -> output: T",
          absl::StrCat(kFiltered, "float32"), WithScaleAndTranslation<GradientShape>);
}

}  // namespace partita
