// The geometry of ops on the diagonals of matrices.

#ifndef PARTITA_KERNELS_OPS_ARRAY_DIAGONAL_H_
#define PARTITA_KERNELS_OPS_ARRAY_DIAGONAL_H_

#include <cstdint>

#include "kernels/framework/op_context.h"
#include "kernels/framework/strided_view.h"

namespace partita {

// The diagonals `lower` to `upper` of a batch of matrices. Diagonal 0 is the main one, and those
// above it are positive. In packed form they are a tensor of shape [batches, count(), longest()],
// with the uppermost first and the shorter ones padded.
struct Band {
  int64_t count() const { return upper - lower + 1; }
  int64_t longest() const;

  // These give the view of one diagonal of every matrix, in the matrices or in the packed form.
  StridedView InMatrices(int64_t diagonal) const;
  StridedView InPacked(int64_t diagonal) const;

  int64_t batches = 1;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t lower = 0;
  int64_t upper = 0;
  // Whether a short diagonal above, or below, the main one is padded in front.
  bool right_aligns_upper = false;
  bool right_aligns_lower = false;
};

// Each of these serves all versions of its op.
absl::StatusOr<Band> MatrixDiagBand(const OpContext& op);
absl::StatusOr<Band> MatrixDiagPartBand(const OpContext& op);
absl::StatusOr<Band> MatrixSetDiagBand(const OpContext& op);
// These two view the larger of the input and the output as one square matrix.
absl::StatusOr<Band> DiagBand(const OpContext& op);
absl::StatusOr<Band> DiagPartBand(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ARRAY_DIAGONAL_H_
