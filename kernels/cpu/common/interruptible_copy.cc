#include "kernels/cpu/common/interruptible_copy.h"

#include <cstring>
#include <string>

#include "tensor/dispatch.h"
#include "tensor/errors.h"

namespace partita {

void InterruptibleCopy(DType dtype, const void* from, void* to, int64_t count) {
  if (dtype == DType::kString) {
    for (int64_t i = 0; i < count; ++i) {
      const std::string& text = static_cast<const std::string*>(from)[i];
      PollInterrupt(std::ssize(text));
      static_cast<std::string*>(to)[i] = text;
    }
    return;
  }
  const auto width = static_cast<int64_t>(DTypeSize(dtype));
  InterruptibleFor(count, width, [&](int64_t begin, int64_t end) {
    CopyElements(dtype, static_cast<const std::byte*>(from) + begin * width,
                 static_cast<std::byte*>(to) + begin * width, end - begin);
  });
}

void InterruptibleClear(void* data, int64_t bytes) {
  InterruptibleFor(bytes, 1, [&](int64_t begin, int64_t end) {
    std::memset(static_cast<std::byte*>(data) + begin, 0, end - begin);
  });
}

absl::StatusOr<Tensor> InterruptibleClone(const Tensor& tensor, Allocator& allocator) {
  ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(allocator, tensor.dtype(), tensor.shape()));
  InterruptibleCopy(tensor.dtype(), tensor.data(), copy.mutable_data(), tensor.size());
  return copy;
}

absl::StatusOr<Tensor> InterruptibleZeros(Allocator& allocator, DType dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(Tensor zeros, Tensor::Allocate(allocator, dtype, shape));
  if (IsPlain(dtype))
    InterruptibleClear(zeros.mutable_data(), static_cast<int64_t>(zeros.byte_size()));
  return zeros;
}

Dims InterruptibleIntegers(const Tensor& tensor) {
  Dims values;
  Visit<IntegerTypes>(tensor.dtype(), [&]<typename T>() {
    values.reserve(tensor.size());
    InterruptibleFor(tensor.size(), sizeof(int64_t), [&](int64_t begin, int64_t end) {
      values.insert(values.end(), tensor.data<T>() + begin, tensor.data<T>() + end);
    });
  });
  return values;
}

}  // namespace partita
