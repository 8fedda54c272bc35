// Checks for batches of images, whose shape is [batch, height, width, channels].

#ifndef PARTITA_KERNELS_OPS_IMAGE_IMAGE_CHECKS_H_
#define PARTITA_KERNELS_OPS_IMAGE_IMAGE_CHECKS_H_

#include "kernels/framework/op_context.h"

namespace partita {

// The images must have rows and columns, though the batch may be empty.
inline absl::Status RequireImages(const OpContext& op, int input) {
  RETURN_IF_ERROR(op.RequireRank(input, 4));
  if (op.shape(input)[1] > 0 && op.shape(input)[2] > 0) return absl::OkStatus();
  return InvalidArgument("input '", op.input_name(input),
                         "' must have rows and columns, but has shape ", op.shape(input));
}

// Sets the output's shape to `count` images with the channels of input 0. Their height and width
// are in the `host` input number `size`, and must be positive.
inline absl::Status SetResizedOutput(OpContext& op, int64_t count, int size) {
  RETURN_IF_ERROR(op.RequireShape(size, {2}));
  const Dims sizes = Integers(op.value(size));
  if (sizes[0] <= 0 || sizes[1] <= 0)
    return InvalidArgument("input '", op.input_name(size), "' must be positive, but is ",
                           DimsToString(sizes));
  return op.SetOutputDims(0, {count, sizes[0], sizes[1], op.shape(0)[3]});
}

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_IMAGE_IMAGE_CHECKS_H_
