// The results of the ops that compute with shapes. They need only shapes and `host` inputs, so they
// are known as soon as an op is bound.

#ifndef PARTITA_KERNELS_OPS_ARRAY_SHAPES_H_
#define PARTITA_KERNELS_OPS_ARRAY_SHAPES_H_

#include <vector>

#include "kernels/framework/op_context.h"

namespace partita {

// The elements of each output.
using IntegerResults = absl::StatusOr<std::vector<Dims>>;

IntegerResults InputShapes(const OpContext& op);
IntegerResults InputSize(const OpContext& op);
IntegerResults InputRank(const OpContext& op);
IntegerResults BroadcastSizes(const OpContext& op);
IntegerResults BroadcastGradientAxes(const OpContext& op);
IntegerResults ConcatOffsets(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ARRAY_SHAPES_H_
