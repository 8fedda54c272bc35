#ifndef PARTITA_KERNELS_FRAMEWORK_STRIDED_VIEW_H_
#define PARTITA_KERNELS_FRAMEWORK_STRIDED_VIEW_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "tensor/shape.h"

namespace partita {

// Kernels that move elements may share them with an input, but not in an output smaller than this.
// There a copy is as cheap, and leaves both tensors free to be updated in place.
inline constexpr int64_t kLeastSharedBytes = 4096;

// Some of a tensor's elements in some order: element (i, j, ...) of the view is
// the tensor's element offset + i * strides[0] + j * strides[1] + ...
// A stride may be zero, to repeat, or negative, to reverse.
struct StridedView {
  // All of a row-major tensor.
  static StridedView Of(const Shape& shape);
  // A tensor's first element at every position.
  static StridedView Repeat(const Dims& dims);
  // A tensor stretched to `target` by the rules of broadcasting.
  static absl::StatusOr<StridedView> Broadcast(const Shape& shape, const Shape& target);

  // Keeps `count` positions of an axis, `step` apart and starting at `first`.
  void Narrow(int axis, int64_t first, int64_t count, int64_t step = 1);

  // Whether the elements follow each other in the tensor.
  bool IsContiguous() const;

  Dims dims;
  Dims strides;
  int64_t offset = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_STRIDED_VIEW_H_
