// The DrawBoundingBoxes ops, and the SampleDistortedBoundingBox ops, which choose random crops.

#include <algorithm>

#include "kernels/framework/op_registry.h"
#include "kernels/ops/random/random.h"

namespace partita {
namespace {

absl::Status CheckBoxes(const OpContext& op) {
  if (op.rank(1) == 3 && op.shape(1)[2] == 4) return absl::OkStatus();
  return InvalidArgument("the boxes must be [batch,count,4], but have shape ", op.shape(1));
}

absl::Status DrawShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 4));
  RETURN_IF_ERROR(CheckBoxes(op));
  const int64_t channels = op.shape(0)[3];
  if (channels != 1 && channels != 3 && channels != 4)
    return InvalidArgument("the images must have 1, 3 or 4 channels, but have ", channels);
  if (op.shape(0)[0] != op.shape(1)[0])
    return InvalidArgument("there are ", op.shape(0)[0], " images, but boxes for ", op.shape(1)[0]);
  if (op.num_inputs() > 2 && (op.rank(2) != 2 || op.shape(2)[1] < channels))
    return InvalidArgument("colors of shape ", op.shape(2), " lack some of ", channels,
                           " channels");
  return ShapeOfFirstInput(op);
}

absl::Status DistortedShape(OpContext& op) {
  RETURN_IF_ERROR(CheckRandomSource(op));
  RETURN_IF_ERROR(op.RequireShape(0, {3}));
  RETURN_IF_ERROR(CheckBoxes(op));
  if (op.num_inputs() > 2) RETURN_IF_ERROR(op.RequireRank(2, 0));
  const Attrs& attrs = op.attrs();
  for (const char* name : {"aspect_ratio_range", "area_range"}) {
    const std::vector<float>& range = attrs.Floats(name);
    if (range.size() != 2 || !(range[0] > 0 && range[1] > 0))
      return InvalidArgument(name, " must be two positive numbers");
  }
  if (std::ranges::max(attrs.Floats("area_range")) > 1)
    return InvalidArgument("area_range must not go above 1");
  if (op.shape(1).num_elements() == 0 && !attrs.Bool("use_image_if_no_bounding_boxes"))
    return InvalidArgument("there are no boxes, and use_image_if_no_bounding_boxes is not set");
  for (const int i : {0, 1}) RETURN_IF_ERROR(op.SetOutput(i, {3}));
  return op.SetOutput(2, {1, 1, 4});
}

}  // namespace

void AddBoxesOps(OpRegistry& ops) {
  constexpr std::string_view kFloating = "T: floating = float32";
  ops.Add("DrawBoundingBoxes", "images: T, boxes: float32 -> output: T", kFloating, DrawShape);
  ops.Add("DrawBoundingBoxesV2", "images: T, boxes: float32, colors: float32 -> output: T",
          kFloating, DrawShape);

  const auto add = [&](std::string_view name, std::string_view inputs, std::string_view attrs,
                       uint32_t traits) {
    ops.Add(name,
            absl::StrCat("image_size: T, bounding_boxes: float32", inputs,
                         " -> begin: T, size: T, bboxes: float32"),
            absl::StrCat("T: signed|uint8; aspect_ratio_range: list(float) = [0.75, 1.33]; "
                         "area_range: list(float) = [0.05, 1]; max_attempts: int >= 1 = 100; "
                         "use_image_if_no_bounding_boxes: bool = false; ",
                         attrs),
            DistortedShape, traits);
  };
  add("SampleDistortedBoundingBox", "",
      "seed: int = 0; seed2: int = 0; min_object_covered: float = 0.1", kRandom);
  add("SampleDistortedBoundingBoxV2", ", min_object_covered: float32",
      "seed: int = 0; seed2: int = 0", kRandom);
  add("StatelessSampleDistortedBoundingBox", ", min_object_covered: float32, seed: Tseed",
      "Tseed: index", /*traits=*/0);
}

}  // namespace partita
