// Ops that translate axes, or lists with an entry for each axis, between two layouts.

#ifndef PARTITA_KERNELS_OPS_ARRAY_DATA_FORMAT_H_
#define PARTITA_KERNELS_OPS_ARRAY_DATA_FORMAT_H_

#include "kernels/framework/op_context.h"

namespace partita {

// For each axis of `src_format`, its position in `dst_format`. A list that is to be
// permuted may leave out the batch and the channels, and then so does the result.
absl::StatusOr<Dims> AxisDestinations(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ARRAY_DATA_FORMAT_H_
