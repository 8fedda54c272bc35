// NumPy's broadcasting: the shape of a result, and the strides with which to read its operands.

#ifndef PARTITA_KERNELS_FRAMEWORK_BROADCAST_H_
#define PARTITA_KERNELS_FRAMEWORK_BROADCAST_H_

#include <initializer_list>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "tensor/shape.h"

namespace partita {

bool CanBroadcast(const Shape& a, const Shape& b);
absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b);

// A broadcast, simplified to the fewest axes. Axes of size one are dropped, and adjacent axes are
// merged if the same operands repeat along them.
struct BroadcastLayout {
  // Every operand must broadcast to `result`.
  static BroadcastLayout Of(const Shape& result, std::initializer_list<const Shape*> operands);

  // The result's sizes. There are at least two, so that loops always have rows and columns.
  Dims dims;
  // strides[operand][axis], in elements. A stride is zero where the operand repeats, so on the last
  // axis it is zero or one.
  absl::InlinedVector<Dims, 3> strides;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_BROADCAST_H_
