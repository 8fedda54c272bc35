// LRN and LRNGrad, for local response normalization.

#include <limits>

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status ResponseNormShape(OpContext& op) {
  const int64_t radius = op.attrs().Int("depth_radius");
  if (radius < 0 || radius >= std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("depth_radius must be nonnegative and fit in int32, but is ", radius);
  }
  RETURN_IF_ERROR(op.RequireRank(0, 4));
  return ShapeOfAllInputs(op);
}

}  // namespace

void AddResponseNormOps(OpRegistry& ops) {
  const char* const attrs =
      "depth_radius: int = 5; bias: float = 1; alpha: float = 1; beta: float = 0.5; "
      "T: float16|bfloat16|float32 = float32";
  ops.Add("LRN", "input: T -> output: T", attrs, ResponseNormShape);
  ops.Add("LRNGrad", "input_grads: T, input_image: T, output_image: T -> output: T", attrs,
          ResponseNormShape);
}

}  // namespace partita
