// The geometry of the ops that join tensors along an axis or split one, for CPU and GPU kernels.

#ifndef PARTITA_KERNELS_OPS_ARRAY_CONCAT_H_
#define PARTITA_KERNELS_OPS_ARRAY_CONCAT_H_

#include <cstdint>
#include <vector>

#include "kernels/framework/op_context.h"
#include "kernels/framework/strided_view.h"

namespace partita {

// How the pieces of a concatenation or a split make up the whole tensor. Viewed as matrices whose
// rows start at `axis`, they lie side by side.
struct Pieces {
  // Where each piece lies in a whole of that shape, as a two-dimensional view.
  std::vector<StridedView> ViewsIn(const Shape& whole) const;

  // The number of the input that is the first piece of a join, or the whole tensor of a split.
  int first_input = 0;
  // The axis of the whole along which the pieces lie, and the size of each on it.
  int axis = 0;
  Dims sizes;
};

// The type of the functions below, each of which checks the inputs of one op.
using FindPieces = absl::StatusOr<Pieces> (*)(const OpContext&);

absl::StatusOr<Pieces> PackPieces(const OpContext& op);
absl::StatusOr<Pieces> ConcatPieces(const OpContext& op);
absl::StatusOr<Pieces> ConcatV2Pieces(const OpContext& op);

absl::StatusOr<Pieces> ParallelConcatPieces(const OpContext& op);
absl::StatusOr<Pieces> UnpackPieces(const OpContext& op);
absl::StatusOr<Pieces> SplitPieces(const OpContext& op);
absl::StatusOr<Pieces> SplitVPieces(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ARRAY_CONCAT_H_
