#include "kernels/framework/strided_view.h"

#include "tensor/errors.h"

namespace partita {

StridedView StridedView::Of(const Shape& shape) {
  return {.dims = shape.dims(), .strides = shape.Strides()};
}

StridedView StridedView::Repeat(const Dims& dims) {
  return {.dims = dims, .strides = Dims(dims.size(), 0)};
}

absl::StatusOr<StridedView> StridedView::Broadcast(const Shape& shape, const Shape& target) {
  StridedView view = Repeat(target.dims());
  const int added = target.rank() - shape.rank();
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (added < 0 || (shape[axis] != 1 && shape[axis] != target[added + axis])) {
      return InvalidArgument("shape ", shape, " cannot be broadcast to ", target);
    }
    if (shape[axis] != 1) view.strides[added + axis] = stride;
    stride *= shape[axis];
  }
  return view;
}

void StridedView::Narrow(int axis, int64_t first, int64_t count, int64_t step) {
  dims[axis] = count;
  if (count > 0) offset += first * strides[axis];
  // A step that is never taken may be large enough to overflow.
  if (count > 1) strides[axis] *= step;
}

bool StridedView::IsContiguous() const {
  int64_t expected = 1;
  for (int axis = static_cast<int>(dims.size()) - 1; axis >= 0; --axis) {
    if (dims[axis] != 1 && strides[axis] != expected) return false;
    expected *= dims[axis];
  }
  return true;
}

}  // namespace partita
