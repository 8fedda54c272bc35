// The geometry of the padding ops.

#ifndef PARTITA_KERNELS_OPS_ARRAY_PAD_H_
#define PARTITA_KERNELS_OPS_ARRAY_PAD_H_

#include <cstdint>

#include "kernels/framework/op_context.h"
#include "kernels/framework/strided_view.h"

namespace partita {

// How many positions each axis gains at its two ends.
struct Paddings {
  // Reads and checks the paddings in input 1.
  static absl::StatusOr<Paddings> Of(const OpContext& op);

  // The part of the padded tensor that is not padding.
  StridedView Interior(const Shape& padded) const;

  Dims before;
  Dims after;
};

// How many positions at an edge a mirror leaves out: 1 for REFLECT, 0 for SYMMETRIC.
int64_t MirrorGap(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ARRAY_PAD_H_
