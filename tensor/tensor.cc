#include "tensor/tensor.h"

#include <cstring>
#include <memory>
#include <new>

#include "tensor/call_budget.h"
#include "tensor/device_memory.h"
#include "tensor/dispatch.h"
#include "tensor/errors.h"
#include "tensor/heap_guard.h"
#include "tensor/reference_tracer.h"

namespace partita {

absl::StatusOr<Tensor> Tensor::Allocate(Allocator& allocator, DType dtype, const Shape& shape) {
  const int64_t count = shape.num_elements();
  const size_t payload = static_cast<size_t>(count) * DTypeSize(dtype);
  const size_t bytes =
      (sizeof(Buffer) + payload + Allocator::kAlignment - 1) & ~(Allocator::kAlignment - 1);
  void* memory = allocator.Allocate(bytes);
  if (memory == nullptr) {
    if (bytes <= allocator.available()) return HeapGuard::Exhausted();
    return ResourceExhausted("out of memory: a tensor of ", dtype, shape, " needs ", payload,
                             " bytes and ", allocator.available(), " are free",
                             payload > CallBudget::Left() ? " within the limit for one call" : "");
  }
  auto* buffer = new (memory) Buffer{
      .references = 1, .allocator = &allocator, .bytes = bytes, .count = count, .dtype = dtype};
  Tensor tensor;
  tensor.buffer_ = BufferRef(buffer);
  tensor.data_ = buffer + 1;
  tensor.shape_ = shape;
  tensor.dtype_ = dtype;
  if (!IsPlain(dtype)) {
    Visit<ObjectTypes>(dtype, [&]<typename T>() {
      std::uninitialized_value_construct_n(tensor.mutable_data<T>(), count);
    });
  }
  return tensor;
}

Tensor Tensor::OnDevice(DType dtype, const Shape& shape, void* address,
                        std::unique_ptr<DeviceMemory> memory) {
  Tensor tensor = Allocate(HostAllocator::Default(), dtype, {0}).value();
  tensor.buffer_.get()->device_memory = memory.release();
  tensor.data_ = address;
  tensor.shape_ = shape;
  return tensor;
}

void Tensor::Release(Buffer* buffer) {
  // A sole owner needs no atomic write.
  if (buffer->references.load(std::memory_order_acquire) != 1 &&
      buffer->references.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  if (!CanHoldHandles(buffer->dtype)) [[likely]]
    return Free(buffer);
  // Handles and variants own further tensors, in chains of any length, so recursive destructors
  // could overflow the stack. Instead, nested releases queue their buffers, and the outermost
  // release frees them in a loop.
  thread_local Buffer* unused = nullptr;
  thread_local bool is_freeing = false;
  buffer->next_unused = std::exchange(unused, buffer);
  if (std::exchange(is_freeing, true)) return;
  while (Buffer* next = unused) {
    unused = next->next_unused;
    Free(next);
  }
  is_freeing = false;
}

void Tensor::Free(Buffer* buffer) {
  if (!IsPlain(buffer->dtype)) {
    void* elements = buffer + 1;
    Visit<ObjectTypes>(buffer->dtype, [&]<typename T>() {
      std::destroy_n(static_cast<T*>(elements), buffer->count);
    });
  }
  delete buffer->device_memory;
  buffer->allocator->Free(buffer, buffer->bytes);
}

void Tensor::Trace(ReferenceTracer& tracer) const {
  if (!has_data() || !CanHoldHandles(dtype_)) return;
  const auto count = [](const void* holder) {
    return static_cast<const Buffer*>(holder)->references.load(std::memory_order_acquire);
  };
  // A view keeps all of the buffer's elements alive.
  const auto trace = [](const void* holder, ReferenceTracer& inner) {
    const auto* buffer = static_cast<const Buffer*>(holder);
    const void* elements = buffer + 1;
    for (int64_t i = 0; i < buffer->count; ++i) {
      if (buffer->dtype == DType::kResource) {
        inner.AddShared(static_cast<const ResourceHandle*>(elements)[i].target);
      } else {
        inner.AddShared(static_cast<const Variant*>(elements)[i]);
      }
    }
  };
  tracer.Add({.target = buffer_.get(), .holder = buffer_.get(), .count = count, .trace = trace});
}

absl::StatusOr<Tensor> Tensor::Zeros(Allocator& allocator, DType dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(Tensor tensor, Allocate(allocator, dtype, shape));
  if (IsPlain(dtype)) std::memset(tensor.mutable_data(), 0, tensor.byte_size());
  return tensor;
}

Tensor Tensor::MetadataOnly(DType dtype, const Shape& shape) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.shape_ = shape;
  return tensor;
}

Tensor Tensor::Reshaped(const Shape& shape) const { return Reinterpreted(dtype_, shape); }

Tensor Tensor::Reinterpreted(DType dtype, const Shape& shape) const {
  Tensor tensor = MetadataOnly(dtype, shape);
  tensor.buffer_ = buffer_;
  tensor.data_ = data_;
  return tensor;
}

Tensor Tensor::View(int64_t offset, const Shape& shape) const {
  Tensor tensor = Reshaped(shape);
  tensor.data_ = tensor.mutable_data() + offset * DTypeSize(dtype_);
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Clone(Allocator& allocator) const {
  ASSIGN_OR_RETURN(Tensor copy, Allocate(allocator, dtype_, shape_));
  CopyElements(dtype_, data_, copy.data_, size());
  return copy;
}

void CopyElements(DType dtype, const void* from, void* to, int64_t count) {
  if (IsPlain(dtype)) {
    std::memcpy(to, from, count * DTypeSize(dtype));
    return;
  }
  Visit<ObjectTypes>(dtype, [&]<typename T>() {
    std::copy_n(static_cast<const T*>(from), count, static_cast<T*>(to));
  });
}

int64_t IntegerAt(const Tensor& tensor, int64_t index) {
  int64_t value = 0;
  Visit<IntegerTypes>(tensor.dtype(), [&]<typename T>() {
    value = ConvertElement<int64_t>(tensor.data<T>()[index]);
  });
  return value;
}

Dims Integers(const Tensor& tensor) {
  Dims values;
  Visit<IntegerTypes>(tensor.dtype(), [&]<typename T>() {
    values.assign(tensor.data<T>(), tensor.data<T>() + tensor.size());
  });
  return values;
}

bool SetIntegerAt(Tensor& tensor, int64_t index, int64_t value) {
  bool fits = false;
  Visit<IntegerTypes>(tensor.dtype(), [&]<typename T>() {
    fits = std::in_range<T>(value);
    tensor.mutable_data<T>()[index] = static_cast<T>(value);
  });
  return fits;
}

bool Identical(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.data() == b.data()) return true;
  if (IsPlain(a.dtype())) return a.bytes() == b.bytes();
  return a.dtype() == DType::kString &&
         std::ranges::equal(a.values<std::string>(), b.values<std::string>());
}

}  // namespace partita
