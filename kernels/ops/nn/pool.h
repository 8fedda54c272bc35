// The geometry of pooling and its gradients.

#ifndef PARTITA_KERNELS_OPS_NN_POOL_H_
#define PARTITA_KERNELS_OPS_NN_POOL_H_

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/framework/op_context.h"
#include "kernels/framework/window.h"

namespace partita {

// Pooling across channels is described as pooling along the width of images
// with one channel. Every window holds at least one input pixel.
struct PoolGeometry {
  // The part of one of the window's axes that an output covers.
  IndexRange Covered(int axis, int64_t output) const {
    if (!cells[axis].empty()) return cells[axis][output];
    const WindowAxis& along = window.axes[axis];
    const int64_t first = along.InputAt(output, 0);
    return {std::max<int64_t>(first, 0), std::min(first + along.taps, along.input)};
  }

  Window window;
  // Fractional pooling lists its windows, which are uneven.
  std::array<std::vector<IndexRange>, 3> cells;
  int64_t channels = 0;
  Shape input_shape;
  Shape output_shape;
};

// For any pooling op or gradient whose windows are even.
absl::StatusOr<PoolGeometry> PoolGeometryOf(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_NN_POOL_H_
