// CropAndResize and its gradients, ImageProjectiveTransform and ExtractGlimpse. They sample images
// at coordinates that depend on data.

#include "kernels/framework/op_registry.h"
#include "kernels/ops/image/image_checks.h"

namespace partita {
namespace {

// Input number `boxes` holds the boxes, and the next input says which image each is in.
absl::Status CheckCropBoxes(const OpContext& op, int boxes, int64_t count) {
  if (count == 0 && op.shape(boxes).num_elements() == 0 && op.shape(boxes + 1).num_elements() == 0)
    return absl::OkStatus();
  RETURN_IF_ERROR(op.RequireShape(boxes + 1, {count}));
  ASSIGN_OR_RETURN(const Shape corners, Shape::Create(Dims{count, 4}));
  return op.RequireShape(boxes, corners);
}

absl::Status CheckChannels(const OpContext& op, int64_t of_images) {
  if (op.shape(0)[3] == of_images) return absl::OkStatus();
  return InvalidArgument("the gradient has ", op.shape(0)[3], " channels, but the images have ",
                         of_images);
}

absl::Status CropShape(OpContext& op) {
  RETURN_IF_ERROR(RequireImages(op, 0));
  RETURN_IF_ERROR(op.RequireRank(1, 2));
  RETURN_IF_ERROR(op.RequireRank(2, 1));
  RETURN_IF_ERROR(CheckCropBoxes(op, 1, op.shape(2)[0]));
  return SetResizedOutput(op, op.shape(2)[0], 3);
}

absl::Status ImageGradientShape(OpContext& op) {
  RETURN_IF_ERROR(RequireImages(op, 0));
  RETURN_IF_ERROR(CheckCropBoxes(op, 1, op.shape(0)[0]));
  RETURN_IF_ERROR(op.RequireShape(3, {4}));
  ASSIGN_OR_RETURN(const Shape images, op.ShapeInput(3));
  if (images[1] == 0 || images[2] == 0)
    return InvalidArgument("image_size must have rows and columns, but is ", images);
  RETURN_IF_ERROR(CheckChannels(op, images[3]));
  return op.SetOutput(0, images);
}

absl::Status BoxGradientShape(OpContext& op) {
  RETURN_IF_ERROR(RequireImages(op, 0));
  RETURN_IF_ERROR(RequireImages(op, 1));
  RETURN_IF_ERROR(CheckChannels(op, op.shape(1)[3]));
  RETURN_IF_ERROR(CheckCropBoxes(op, 2, op.shape(0)[0]));
  return op.SetOutputDims(0, {op.shape(0)[0], 4});
}

absl::Status ProjectionShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 4));
  const int64_t batch = op.shape(0)[0];
  const Shape& transforms = op.shape(1);
  if (transforms.rank() != 2 || transforms[1] != 8 ||
      (transforms[0] != 1 && transforms[0] != batch))
    return InvalidArgument("transforms must be [1,8] or [", batch, ",8], but are ", transforms);
  if (op.num_inputs() > 3) RETURN_IF_ERROR(op.RequireRank(3, 0));
  return SetResizedOutput(op, batch, 2);
}

absl::Status GlimpseShape(OpContext& op) {
  const std::string& noise = op.attrs().String("noise");
  if (op.attrs().Bool("uniform_noise") && !noise.empty() && noise != "uniform")
    return InvalidArgument("uniform_noise is set, but noise is '", noise, "'");
  RETURN_IF_ERROR(op.RequireRank(0, 4));
  RETURN_IF_ERROR(op.RequireShape(1, {2}));
  ASSIGN_OR_RETURN(const Shape offsets, Shape::Create(Dims{op.shape(0)[0], 2}));
  RETURN_IF_ERROR(op.RequireShape(2, offsets));
  const Dims size = Integers(op.value(1));
  return op.SetOutputDims(0, {op.shape(0)[0], size[0], size[1], op.shape(0)[3]});
}

void AddCropOps(OpRegistry& ops) {
  constexpr std::string_view kMethod = "method: 'bilinear'|'nearest' = 'bilinear'";
  ops.Add("CropAndResize",
          "image: T, boxes: float32, box_ind: int32, crop_size: host int32 -> crops: float32",
          absl::StrCat("T: real; extrapolation_value: float = 0; ", kMethod), CropShape);
  ops.Add("CropAndResizeGradImage",
          "grads: float32, boxes: float32, box_ind: int32, image_size: host int32 -> output: T",
          absl::StrCat("T: floating; ", kMethod), ImageGradientShape);
  ops.Add("CropAndResizeGradBoxes",
          "grads: float32, image: T, boxes: float32, box_ind: int32 -> output: float32",
          "T: real; method: 'bilinear' = 'bilinear'", BoxGradientShape);
}

}  // namespace

void AddWarpOps(OpRegistry& ops) {
  AddCropOps(ops);
  constexpr std::string_view kProjection =
      "dtype: floating|index|uint8; interpolation: 'NEAREST'|'BILINEAR'; "
      "fill_mode: 'CONSTANT'|'REFLECT'|'WRAP'|'NEAREST' = 'CONSTANT'";
  ops.Add("ImageProjectiveTransformV2",
          "images: dtype, transforms: float32, output_shape: host int32 "
          "-> transformed_images: dtype",
          kProjection, ProjectionShape);
  ops.Add("ImageProjectiveTransformV3",
          "images: dtype, transforms: float32, output_shape: host int32, fill_value: float32 "
          "-> transformed_images: dtype",
          kProjection, ProjectionShape);
  for (const char* name : {"ExtractGlimpse", "ExtractGlimpseV2"}) {
    ops.Add(name, "input: float32, size: host int32, offsets: float32 -> glimpse: float32",
            "centered: bool = true; normalized: bool = true; uniform_noise: bool = true; "
            "noise: ''|'uniform'|'gaussian'|'zero' = 'uniform'",
            GlimpseShape, kRandom);
  }
}

}  // namespace partita
