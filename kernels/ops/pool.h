// The geometry of pooling and its gradients.

#ifndef PARTITA_KERNELS_OPS_POOL_H_
#define PARTITA_KERNELS_OPS_POOL_H_

#include <cstdint>

#include "kernels/ops/op_context.h"
#include "kernels/ops/window.h"

namespace partita {

// Pooling across channels is described as pooling along the width of images
// with one channel. Every window holds at least one input pixel.
struct PoolGeometry {
  Window window;
  int64_t channels = 0;
  Shape input_shape;
  Shape output_shape;
};

// For any pooling op or gradient.
absl::StatusOr<PoolGeometry> PoolGeometryOf(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_POOL_H_
