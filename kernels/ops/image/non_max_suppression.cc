// The NonMaxSuppression ops and CombinedNonMaxSuppression. Of boxes that overlap, they keep the one
// with the best score.

#include <algorithm>
#include <limits>

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

// All inputs after the boxes and the scores are scalars.
absl::Status CheckSettings(const OpContext& op) {
  for (int i = 2; i < op.num_inputs(); ++i) RETURN_IF_ERROR(op.RequireRank(i, 0));
  return absl::OkStatus();
}

// Checks that input 0 has a row of `columns` numbers for each box, and input 1 a score.
absl::Status CheckScoredRows(const OpContext& op, int64_t columns) {
  const int64_t count = op.shape(0)[0];
  if (op.shape(0)[1] != columns) {
    return InvalidArgument("input '", op.input_name(0), "' must have ", columns,
                           " columns, but has shape ", op.shape(0));
  }
  if (count > std::numeric_limits<int32_t>::max())
    return InvalidArgument("int32 cannot index ", count, " boxes");
  RETURN_IF_ERROR(op.RequireShape(1, {count}));
  return CheckSettings(op);
}

absl::Status BoxesShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 2));
  return CheckScoredRows(op, 4);
}

absl::Status OverlapsShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 2));
  return CheckScoredRows(op, op.shape(0)[0]);
}

absl::Status CombinedShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 4));
  RETURN_IF_ERROR(op.RequireRank(1, 3));
  RETURN_IF_ERROR(CheckSettings(op));
  const Shape& boxes = op.shape(0);
  const Shape& scores = op.shape(1);
  const int64_t classes = scores[2];
  if (boxes.Sub(0, 2) != scores.Sub(0, 2) || (boxes[2] != 1 && boxes[2] != classes) ||
      boxes[3] != 4)
    return InvalidArgument("boxes of shape ", boxes, " do not fit scores of shape ", scores);
  const int64_t per_class = IntegerAt(op.value(2), 0);
  int64_t total = IntegerAt(op.value(3), 0);
  if (per_class <= 0 || total <= 0)
    return InvalidArgument("the most boxes per class and in all must be positive, but are ",
                           per_class, " and ", total);
  if (op.attrs().Bool("pad_per_class"))
    total = std::min(total, SaturatingMultiply(per_class, classes));
  RETURN_IF_ERROR(op.SetOutputDims(0, {boxes[0], total, 4}));
  for (const int i : {1, 2}) RETURN_IF_ERROR(op.SetOutputDims(i, {boxes[0], total}));
  return op.SetOutput(3, {boxes[0]});
}

}  // namespace

void AddNonMaxSuppressionOps(OpRegistry& ops) {
  ops.Add("NonMaxSuppression",
          "boxes: float32, scores: float32, max_output_size: int32 -> selected_indices: int32",
          "iou_threshold: float = 0.5", BoxesShape);
  const auto add = [&](std::string_view name, std::string_view rest, std::string_view attrs) {
    ops.Add(name, absl::StrCat("boxes: T, scores: T, max_output_size: int32, ", rest),
            absl::StrCat("T: float16|float32 = float32; ", attrs), BoxesShape);
  };
  constexpr std::string_view kThreshold = "T_threshold: float16|float32 = float32";
  constexpr std::string_view kPad = "pad_to_max_output_size: bool = false";
  add("NonMaxSuppressionV2", "iou_threshold: T_threshold -> selected_indices: int32", kThreshold);
  add("NonMaxSuppressionV3",
      "iou_threshold: T_threshold, score_threshold: T_threshold -> selected_indices: int32",
      kThreshold);
  add("NonMaxSuppressionV4",
      "iou_threshold: T_threshold, score_threshold: T_threshold "
      "-> selected_indices: int32, valid_outputs: int32",
      absl::StrCat(kThreshold, "; ", kPad));
  add("NonMaxSuppressionV5",
      "iou_threshold: T, score_threshold: T, soft_nms_sigma: T "
      "-> selected_indices: int32, selected_scores: T, valid_outputs: int32",
      kPad);
  ops.Add("NonMaxSuppressionWithOverlaps",
          "overlaps: float32, scores: float32, max_output_size: int32, overlap_threshold: float32, "
          "score_threshold: float32 -> selected_indices: int32",
          "", OverlapsShape);
  ops.Add("CombinedNonMaxSuppression",
          "boxes: float32, scores: float32, max_output_size_per_class: host int32, "
          "max_total_size: host int32, iou_threshold: float32, score_threshold: float32 "
          "-> nmsed_boxes: float32, nmsed_scores: float32, nmsed_classes: float32, "
          "valid_detections: int32",
          "pad_per_class: bool = false; clip_boxes: bool = true", CombinedShape);
}

}  // namespace partita
