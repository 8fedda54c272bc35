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
  // The input positions along one axis that an output position pools over, without padding.
  IndexRange Covered(int axis, int64_t output) const {
    if (!cells[axis].empty()) return cells[axis][output];
    const WindowAxis& along = window.axes[axis];
    const int64_t first = along.InputAt(output, 0);
    return {std::max<int64_t>(first, 0), std::min(first + along.taps, along.input)};
  }

  Window window;
  // The windows along each axis, for fractional pooling, where their sizes vary. Otherwise these
  // are empty.
  std::array<std::vector<IndexRange>, 3> cells;
  int64_t channels = 0;
  Shape input_shape;
  Shape output_shape;
};

// Checks any pooling op or gradient other than the fractional ones.
absl::StatusOr<PoolGeometry> PoolGeometryOf(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_NN_POOL_H_
