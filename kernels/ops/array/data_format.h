// What the shape rules and kernels of DataFormatDimMap and DataFormatVecPermute share.

#ifndef PARTITA_KERNELS_OPS_ARRAY_DATA_FORMAT_H_
#define PARTITA_KERNELS_OPS_ARRAY_DATA_FORMAT_H_

#include "kernels/framework/op_context.h"

namespace partita {

// Returns the position in `dst_format` of each axis of `src_format`. If the list to be permuted
// leaves out the batch and the channels, so does the result.
absl::StatusOr<Dims> AxisDestinations(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ARRAY_DATA_FORMAT_H_
