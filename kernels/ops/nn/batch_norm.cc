// All versions of FusedBatchNorm and FusedBatchNormGrad, and BatchNormWithGlobalNormalization.

#include <string>

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"
#include "kernels/framework/window.h"

namespace partita {
namespace {

// The shape of a vector with an element for each channel of input 0.
absl::StatusOr<Shape> PerChannel(const OpContext& op) {
  if (op.rank(0) != 4 && op.rank(0) != 5) {
    return InvalidArgument("'", op.input_name(0), "' must have rank 4 or 5, but has shape ",
                           op.shape(0));
  }
  return Shape{op.shape(0)[IsChannelsFirst(op.attrs()) ? 1 : -1]};
}

absl::Status BatchNormShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape per_channel, PerChannel(op));
  for (const int i : {1, 2}) RETURN_IF_ERROR(op.RequireShape(i, per_channel));
  const bool uses_statistics =
      !op.attrs().Bool("is_training") || op.attrs().Float("exponential_avg_factor") != 1;
  for (const int i : {3, 4}) {
    RETURN_IF_ERROR(uses_statistics ? op.RequireShape(i, per_channel) : op.RequireRank(i, 1));
  }
  RETURN_IF_ERROR(op.SetOutput(0, op.shape(0)));
  for (int i = 1; i < op.num_outputs(); ++i) {
    RETURN_IF_ERROR(op.SetOutput(i, i < 5 ? per_channel : Shape()));
  }
  return absl::OkStatus();
}

absl::Status BatchNormGradShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape per_channel, PerChannel(op));
  RETURN_IF_ERROR(op.RequireShape(1, op.shape(0)));
  for (const int i : {2, 3, 4}) RETURN_IF_ERROR(op.RequireShape(i, per_channel));
  RETURN_IF_ERROR(op.SetOutput(0, op.shape(0)));
  for (const int i : {1, 2}) RETURN_IF_ERROR(op.SetOutput(i, per_channel));
  for (const int i : {3, 4}) RETURN_IF_ERROR(op.SetOutput(i, {0}));
  return absl::OkStatus();
}

absl::Status GlobalNormShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 4));
  for (const int i : {1, 2, 3, 4}) RETURN_IF_ERROR(op.RequireShape(i, {op.shape(0)[-1]}));
  return ShapeOfFirstInput(op);
}

}  // namespace

void AddBatchNormOps(OpRegistry& ops) {
  const char* const common = "epsilon: float = 0.0001; is_training: bool = true; ";
  const char* const mixed = "T: float16|bfloat16|float32; U: float32; ";
  const char* const planar = "data_format: 'NHWC'|'NCHW' = 'NHWC'; ";
  const char* const any_rank = "data_format: 'NHWC'|'NCHW'|'NDHWC'|'NCDHW' = 'NHWC'; ";
  const std::string v1 = absl::StrCat(common, "T: float32; ", planar);
  const std::string v2 = absl::StrCat(common, mixed, planar);
  const std::string v3 = absl::StrCat(common, mixed, any_rank);

  const char* const averaging = "exponential_avg_factor: float = 1";
  const char* const forward =
      "x: T, scale: U, offset: U, mean: U, variance: U -> "
      "y: T, batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U";
  ops.Add("FusedBatchNorm",
          "x: T, scale: T, offset: T, mean: T, variance: T -> "
          "y: T, batch_mean: T, batch_variance: T, reserve_space_1: T, reserve_space_2: T",
          v1 + averaging, BatchNormShape, kInPlace);
  ops.Add("FusedBatchNormV2", forward, v2 + averaging, BatchNormShape, kInPlace);
  ops.Add("FusedBatchNormV3", absl::StrCat(forward, ", reserve_space_3: U"), v3 + averaging,
          BatchNormShape, kInPlace);

  ops.Add("FusedBatchNormGrad",
          "y_backprop: T, x: T, scale: T, reserve_space_1: T, reserve_space_2: T -> x_backprop: T, "
          "scale_backprop: T, offset_backprop: T, reserve_space_3: T, reserve_space_4: T",
          v1, BatchNormGradShape, kInPlace);
  ops.Add("FusedBatchNormGradV2",
          "y_backprop: T, x: T, scale: float32, reserve_space_1: U, reserve_space_2: U -> "
          "x_backprop: T, scale_backprop: U, offset_backprop: U, reserve_space_3: U, "
          "reserve_space_4: U",
          v2, BatchNormGradShape, kInPlace);
  ops.Add("FusedBatchNormGradV3",
          "y_backprop: T, x: T, scale: float32, reserve_space_1: U, reserve_space_2: U, "
          "reserve_space_3: U -> x_backprop: T, scale_backprop: U, offset_backprop: U, "
          "reserve_space_4: U, reserve_space_5: U",
          v3, BatchNormGradShape, kInPlace);

  // The earliest frozen graphs, such as Inception's, use this one.
  ops.Add("BatchNormWithGlobalNormalization", "t: T, m: T, v: T, beta: T, gamma: T -> result: T",
          "T: float16|float32; variance_epsilon: float; scale_after_normalization: bool",
          GlobalNormShape, kInPlace);

  ops.Mark({"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}, 0, OpRole::kBatchNorm);
}

}  // namespace partita
