// The geometry of the ops that reorder or repeat elements. For most, the output is a strided view
// of input 0.

#ifndef PARTITA_KERNELS_OPS_ARRAY_REARRANGE_H_
#define PARTITA_KERNELS_OPS_ARRAY_REARRANGE_H_

#include "kernels/framework/op_context.h"
#include "kernels/framework/strided_view.h"

namespace partita {

// The shape rule of an op whose output is the view that FindView gives.
template <absl::StatusOr<StridedView> (*FindView)(const OpContext&)>
absl::Status ShapeOfView(OpContext& op) {
  ASSIGN_OR_RETURN(const StridedView view, FindView(op));
  return op.SetOutputDims(0, view.dims);
}

absl::StatusOr<StridedView> TransposeView(const OpContext& op);
absl::StatusOr<StridedView> BroadcastToView(const OpContext& op);
absl::StatusOr<StridedView> ReverseView(const OpContext& op);
absl::StatusOr<StridedView> ReverseV2View(const OpContext& op);
// This view has two axes for each of the output's: first the repeats, then the input's own axis.
absl::StatusOr<StridedView> TileView(const OpContext& op);

// How far Roll shifts each axis, reduced to [0, size).
absl::StatusOr<Dims> RollShifts(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ARRAY_REARRANGE_H_
