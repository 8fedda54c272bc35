#include "kernels/cpu/common/indices.h"

#include "absl/status/status_macros.h"
#include "tensor/errors.h"
#include "tensor/interrupt.h"

namespace partita {

absl::Status CheckWithin(std::span<const int64_t> index, std::span<const int64_t> dims) {
  PollInterrupt();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= dims[axis]) {
      return InvalidArgument("index ", DimsToString(index), " is not within shape ",
                             DimsToString(dims));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Flatten(std::span<const int64_t> index, std::span<const int64_t> dims) {
  RETURN_IF_ERROR(CheckWithin(index, dims));
  int64_t position = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) position = position * dims[axis] + index[axis];
  return position;
}

void Unflatten(int64_t position, std::span<const int64_t> dims, int64_t* index) {
  PollInterrupt();
  for (int64_t axis = std::ssize(dims) - 1; axis >= 0; --axis) {
    index[axis] = position % dims[axis];
    position /= dims[axis];
  }
}

int64_t OffsetOf(const StridedView& view, int64_t position) {
  int64_t offset = view.offset;
  for (int axis = static_cast<int>(view.dims.size()) - 1; axis >= 0; --axis) {
    offset += position % view.dims[axis] * view.strides[axis];
    position /= view.dims[axis];
  }
  return offset;
}

}  // namespace partita
