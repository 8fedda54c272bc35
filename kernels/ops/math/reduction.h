// Geometry that reductions' shape rules and kernels share.

#ifndef PARTITA_KERNELS_OPS_MATH_REDUCTION_H_
#define PARTITA_KERNELS_OPS_MATH_REDUCTION_H_

#include <bitset>

#include "kernels/framework/op_context.h"

namespace partita {

using AxisSet = std::bitset<Shape::kMaxRank>;

// The axes of the first input that the second one names.
absl::StatusOr<AxisSet> ReducedAxes(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_MATH_REDUCTION_H_
