#ifndef PARTITA_KERNELS_OPS_SPARSE_SPARSE_H_
#define PARTITA_KERNELS_OPS_SPARSE_SPARSE_H_

#include "kernels/framework/op_context.h"

namespace partita {

// Checks the three inputs that make a sparse tensor: a matrix of indices, a vector with a value for
// each, and the dense shape. Their input numbers start at `first` and are `spacing` apart.
absl::Status RequireSparse(const OpContext& op, int first, int spacing = 1);

// The same for a sparse tensor whose dense form must have two axes, or at least `rank`.
absl::Status RequireSparseMatrix(const OpContext& op, int first, int spacing = 1);
absl::Status RequireSparseOfMinRank(const OpContext& op, int first, int rank);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_SPARSE_SPARSE_H_
