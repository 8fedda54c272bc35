// The geometry of the gather ops.

#ifndef PARTITA_KERNELS_OPS_ARRAY_GATHER_H_
#define PARTITA_KERNELS_OPS_ARRAY_GATHER_H_

#include <cstdint>

#include "kernels/framework/op_context.h"

namespace partita {

// Views `params` as [batches, outer, limit, inner], the indices as [batches, picks], and the output
// as [batches, outer, picks, inner].
struct GatherGeometry {
  // `axis` is in [0, rank); `batch_dims` may count from the end of the indices.
  static absl::StatusOr<GatherGeometry> Create(const Shape& params, const Shape& indices, int axis,
                                               int64_t batch_dims);
  // The geometry of a Gather or a GatherV2.
  static absl::StatusOr<GatherGeometry> Of(const OpContext& op);

  int64_t batches = 0;
  int64_t outer = 0;
  int64_t limit = 0;
  int64_t inner = 0;
  int64_t picks = 0;
  Shape output;
};

// Views the indices as `picks` tuples, each of which selects `inner` consecutive elements.
struct GatherNdGeometry {
  static absl::StatusOr<GatherNdGeometry> Create(const Shape& params, const Shape& indices);

  // The leading sizes of params, one for each index of a tuple.
  Dims limits;
  int64_t inner = 0;
  int64_t picks = 0;
  Shape output;
};

// Whether `bad_indices_policy` asks to ignore indices that are out of range.
absl::StatusOr<bool> IgnoresBadIndices(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ARRAY_GATHER_H_
