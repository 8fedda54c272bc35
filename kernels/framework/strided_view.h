#ifndef PARTITA_KERNELS_FRAMEWORK_STRIDED_VIEW_H_
#define PARTITA_KERNELS_FRAMEWORK_STRIDED_VIEW_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "tensor/shape.h"

namespace partita {

// A kernel that only moves elements may return a view of its input, but not for an output smaller
// than this. For a small output a copy is as cheap, and it leaves both tensors free to be updated
// in place.
inline constexpr int64_t kLeastSharedBytes = 4096;

// Describes a slice, transpose or broadcast of a tensor, like a NumPy view but without the data.
// Element (i, j, ...) of the view is element offset + i * strides[0] + j * strides[1] + ... of the
// tensor. A stride may be zero, to repeat elements, or negative, to reverse them.
struct StridedView {
  // The view of a whole row-major tensor.
  static StridedView Of(const Shape& shape);
  // A view that has the tensor's first element at every position.
  static StridedView Repeat(const Dims& dims);
  // The view of a tensor of that shape, broadcast to `target`.
  static absl::StatusOr<StridedView> Broadcast(const Shape& shape, const Shape& target);

  // Keeps `count` positions of an axis, `step` apart and starting at `first`.
  void Narrow(int axis, int64_t first, int64_t count, int64_t step = 1);

  // Whether the view's elements are consecutive in the tensor.
  bool IsContiguous() const;

  Dims dims;
  Dims strides;
  int64_t offset = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_STRIDED_VIEW_H_
