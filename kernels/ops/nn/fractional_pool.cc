// FractionalAvgPool, FractionalMaxPool and their gradients. They pool by a ratio that need not be
// an integer, in windows of random sizes (Graham, 2014).

#include <algorithm>
#include <string>

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status FractionalPoolShape(OpContext& op) {
  const Attrs& attrs = op.attrs();
  const std::vector<float>& ratios = attrs.Floats("pooling_ratio");
  if (ratios.size() != 4) {
    return InvalidArgument("pooling_ratio must have 4 entries, not ", ratios.size());
  }
  if (!attrs.Bool("deterministic") && (attrs.Int("seed") != 0 || attrs.Int("seed2") != 0)) {
    return InvalidArgument("seeds need deterministic to be true");
  }
  RETURN_IF_ERROR(op.RequireRank(0, 4));
  Dims dims = op.shape(0).dims();
  for (int axis = 0; axis < 4; ++axis) {
    const float ratio = ratios[axis];
    const auto size = static_cast<float>(dims[axis]);
    if (!(ratio >= 1 && ratio <= size)) {
      return InvalidArgument("the pooling ratio of axis ", axis, " must be from 1 to its size, ",
                             dims[axis], ", but is ", ratio);
    }
    if (ratio == 1) continue;
    if (axis == 0 || axis == 3)
      return Unimplemented("cannot pool across the batch or the channels");
    dims[axis] = std::min(dims[axis], static_cast<int64_t>(size / ratio));
  }
  RETURN_IF_ERROR(op.SetOutputDims(0, dims));
  RETURN_IF_ERROR(op.SetOutput(1, {dims[1] + 1}));
  return op.SetOutput(2, {dims[2] + 1});
}

// The last inputs are the gradient and the two sequences.
absl::Status SetGradientShape(OpContext& op, const Shape& images) {
  const int gradient = op.num_inputs() - 3;
  RETURN_IF_ERROR(op.RequireRank(gradient, 4));
  const Shape& pooled = op.shape(gradient);
  if (images.rank() != 4 || images.num_elements() == 0 || pooled.num_elements() == 0 ||
      images[0] != pooled[0] || images[3] != pooled[3]) {
    return InvalidArgument("pooling an input of shape ", images, " cannot give shape ", pooled);
  }
  for (const int axis : {1, 2})
    RETURN_IF_ERROR(op.RequireShape(gradient + axis, {pooled[axis] + 1}));
  return op.SetOutput(0, images);
}

absl::Status FractionalAvgGradShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape images, op.ShapeInput(0));
  return SetGradientShape(op, images);
}

absl::Status FractionalMaxGradShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireShape(1, op.shape(2)));
  return SetGradientShape(op, op.shape(0));
}

}  // namespace

void AddFractionalPoolOps(OpRegistry& ops) {
  const std::string attrs = "overlapping: bool = false; T: float32|float64|index";
  const std::string sequences = "row_pooling_sequence: int64, col_pooling_sequence: int64";
  for (const char* name : {"FractionalAvgPool", "FractionalMaxPool"}) {
    ops.Add(name, "value: T -> output: T, " + sequences,
            attrs +
                "; pooling_ratio: list(float) >= 4; pseudo_random: bool = false; "
                "deterministic: bool = false; seed: int = 0; seed2: int = 0",
            FractionalPoolShape, kRandom);
  }
  ops.Add("FractionalAvgPoolGrad",
          absl::StrCat("orig_input_tensor_shape: host int64, out_backprop: T, ", sequences,
                       " -> output: T"),
          attrs, FractionalAvgGradShape);
  ops.Add(
      "FractionalMaxPoolGrad",
      absl::StrCat("orig_input: T, orig_output: T, out_backprop: T, ", sequences, " -> output: T"),
      attrs, FractionalMaxGradShape);
}

}  // namespace partita
