// RGBToHSV, HSVToRGB, AdjustHue, AdjustSaturation and AdjustContrastv2. The channels are the last
// axis.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status ThreeChannelShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 1));
  if (op.shape(0)[-1] != 3)
    return InvalidArgument("the images must have 3 channels, but have shape ", op.shape(0));
  return ShapeOfFirstInput(op);
}

template <ShapeRule kRule>
absl::Status Adjusted(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 3));
  RETURN_IF_ERROR(op.RequireRank(1, 0));
  return kRule(op);
}

}  // namespace

void AddColorOps(OpRegistry& ops) {
  constexpr std::string_view kFloating = "T: floating = float32";
  for (const char* name : {"RGBToHSV", "HSVToRGB"})
    ops.Add(name, "images: T -> output: T", kFloating, ThreeChannelShape, kInPlace);
  ops.Add("AdjustHue", "images: T, delta: float32 -> output: T", kFloating,
          Adjusted<ThreeChannelShape>, kInPlace);
  ops.Add("AdjustSaturation", "images: T, scale: float32 -> output: T", kFloating,
          Adjusted<ThreeChannelShape>, kInPlace);
  ops.Add("AdjustContrastv2", "images: T, contrast_factor: float32 -> output: T", kFloating,
          Adjusted<ShapeOfFirstInput>, kInPlace);
}

}  // namespace partita
