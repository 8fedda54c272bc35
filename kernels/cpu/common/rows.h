// Tensors seen as rows, for kernels that move or combine whole rows by index.

#ifndef PARTITA_KERNELS_CPU_COMMON_ROWS_H_
#define PARTITA_KERNELS_CPU_COMMON_ROWS_H_

#include <cstdint>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {

// Views a tensor as a list of rows. A row consists of all the axes after the first `leading_axes`.
struct RowLayout {
  RowLayout(const Tensor& tensor, int leading_axes)
      : dtype(tensor.dtype()),
        shape(tensor.shape().From(leading_axes)),
        bytes(shape.num_elements() * DTypeSize(dtype)) {}

  int64_t size() const { return shape.num_elements(); }
  // The shape of a tensor of `count` such rows.
  Dims Stacked(int64_t count) const { return Join(Dims{count}, shape.dims()); }
  const std::byte* Of(const Tensor& tensor, int64_t row) const {
    return tensor.data() + row * bytes;
  }
  std::byte* Of(Tensor& tensor, int64_t row) const { return tensor.mutable_data() + row * bytes; }
  void Copy(const Tensor& from, int64_t from_row, Tensor& to, int64_t to_row) const {
    InterruptibleCopy(dtype, Of(from, from_row), Of(to, to_row), size());
  }

  DType dtype;
  Shape shape;
  size_t bytes;
};

// One row along the first axis, without that axis. It shares the tensor's elements.
inline Tensor RowOf(const Tensor& tensor, int64_t row) {
  const Shape shape = tensor.shape().From(1);
  return tensor.View(row * shape.num_elements(), shape);
}

// The tensor itself if nothing else shares its elements, and otherwise a copy that may be changed.
inline absl::StatusOr<Tensor> EnsureUnique(Tensor tensor, Allocator& allocator) {
  if (tensor.IsUnique()) return tensor;
  return InterruptibleClone(tensor, allocator);
}

inline absl::Status AllocateZeroedOutput(KernelContext& context, int output, const Dims& dims) {
  ASSIGN_OR_RETURN(const Shape shape, Shape::Create(dims));
  ASSIGN_OR_RETURN(context.output(output),
                   InterruptibleZeros(context.allocator(), context.output_dtype(output), shape));
  return absl::OkStatus();
}

// Fails with the first index that is not in [0, limit).
inline absl::Status CheckIndices(std::string_view what, std::span<const int64_t> indices,
                                 int64_t limit) {
  for (size_t i = 0; i < indices.size(); ++i) {
    PollInterrupt();
    if (indices[i] < 0 || indices[i] >= limit)
      return InvalidArgument(what, " ", indices[i], " at position ", i, " is not in [0, ", limit,
                             ")");
  }
  return absl::OkStatus();
}

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_ROWS_H_
