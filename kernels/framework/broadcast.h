// NumPy's broadcasting: the shape of a result, and where its operands lie.

#ifndef PARTITA_KERNELS_FRAMEWORK_BROADCAST_H_
#define PARTITA_KERNELS_FRAMEWORK_BROADCAST_H_

#include <initializer_list>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "tensor/shape.h"

namespace partita {

bool CanBroadcast(const Shape& a, const Shape& b);
absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b);

// A broadcast on the fewest axes: those of size one are dropped, and neighbours
// along which the same operands repeat are merged.
struct BroadcastLayout {
  // Every operand must broadcast to `result`.
  static BroadcastLayout Of(const Shape& result, std::initializer_list<const Shape*> operands);

  // At least two, so that there are always rows and columns.
  Dims dims;
  // By operand, then axis, in elements. Zero where the operand repeats, and so
  // zero or one on the last axis.
  absl::InlinedVector<Dims, 3> strides;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_BROADCAST_H_
