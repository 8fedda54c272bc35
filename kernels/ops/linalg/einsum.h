#ifndef PARTITA_KERNELS_OPS_LINALG_EINSUM_H_
#define PARTITA_KERNELS_OPS_LINALG_EINSUM_H_

#include <vector>

#include "kernels/framework/op_context.h"

namespace partita {

// An equation with a number for each axis. Every axis that an ellipsis stands
// for has a label of its own.
struct EinsumGeometry {
  static absl::StatusOr<EinsumGeometry> Of(const OpContext& op);

  std::vector<Dims> inputs;
  Dims output;
  // By label. An ellipsis's axis may be 1 in an input, and is then broadcast.
  Dims sizes;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_LINALG_EINSUM_H_
