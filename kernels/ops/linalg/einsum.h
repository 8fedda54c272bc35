#ifndef PARTITA_KERNELS_OPS_LINALG_EINSUM_H_
#define PARTITA_KERNELS_OPS_LINALG_EINSUM_H_

#include <vector>

#include "kernels/framework/op_context.h"

namespace partita {

// A parsed Einsum equation, in which each axis has an integer label. Every axis that an ellipsis
// stands for has a label of its own.
struct EinsumGeometry {
  static absl::StatusOr<EinsumGeometry> Of(const OpContext& op);

  std::vector<Dims> inputs;
  Dims output;
  // The size for each label. An input may have size 1 on an axis of an ellipsis, and is then
  // broadcast.
  Dims sizes;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_LINALG_EINSUM_H_
