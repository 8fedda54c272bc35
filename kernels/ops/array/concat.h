// The geometry of ops that join tensors along an axis, or cut one apart.

#ifndef PARTITA_KERNELS_OPS_ARRAY_CONCAT_H_
#define PARTITA_KERNELS_OPS_ARRAY_CONCAT_H_

#include <cstdint>

#include "kernels/framework/op_context.h"

namespace partita {

// Seen as matrices, the pieces lie side by side in the whole.
struct Pieces {
  // The input that is the first piece of a join, or the whole of a cut.
  int first_input = 0;
  // The axis of the whole along which the pieces lie, and the size of each on it.
  int axis = 0;
  Dims sizes;
};

absl::StatusOr<Pieces> PackPieces(const OpContext& op);
absl::StatusOr<Pieces> ConcatPieces(const OpContext& op);
absl::StatusOr<Pieces> ConcatV2Pieces(const OpContext& op);

absl::StatusOr<Pieces> ParallelConcatPieces(const OpContext& op);
absl::StatusOr<Pieces> UnpackPieces(const OpContext& op);
absl::StatusOr<Pieces> SplitPieces(const OpContext& op);
absl::StatusOr<Pieces> SplitVPieces(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ARRAY_CONCAT_H_
