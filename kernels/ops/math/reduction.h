// Geometry that reductions' shape rules and kernels share.

#ifndef PARTITA_KERNELS_OPS_MATH_REDUCTION_H_
#define PARTITA_KERNELS_OPS_MATH_REDUCTION_H_

#include <bitset>

#include "kernels/framework/op_context.h"

namespace partita {

using AxisSet = std::bitset<Shape::kMaxRank>;

// The axes of the first input that the second one names.
absl::StatusOr<AxisSet> ReducedAxes(const OpContext& op);

// Gives output 0 the shape of input 0 without these axes, or with size 1 there if `keep_dims`.
absl::Status SetReducedOutput(OpContext& op, const AxisSet& reduced);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_MATH_REDUCTION_H_
