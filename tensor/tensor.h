#ifndef PARTITA_TENSOR_TENSOR_H_
#define PARTITA_TENSOR_TENSOR_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "tensor/allocator.h"
#include "tensor/dtype.h"
#include "tensor/elements.h"
#include "tensor/shape.h"

namespace partita {

// Declared in device_memory.h.
class DeviceMemory;

// A dense row-major array. Copies share the elements, so write only to a tensor
// that you allocated or that IsUnique().
class Tensor {
 public:
  // No tensor at all: its dtype is kInvalid.
  Tensor() = default;

  // Plain elements start undefined, the others empty.
  static absl::StatusOr<Tensor> Allocate(Allocator& allocator, DType dtype, const Shape& shape);
  static absl::StatusOr<Tensor> Zeros(Allocator& allocator, DType dtype, const Shape& shape);

  // A dtype and a shape with no elements behind them, for shape rules.
  static Tensor Described(DType dtype, const Shape& shape);

  // Plain elements at an address that only a device may use. `memory` owns them.
  static Tensor OnDevice(DType dtype, const Shape& shape, void* address,
                         std::unique_ptr<DeviceMemory> memory);

  // Small tensors from the default allocator.
  template <typename T>
  static Tensor Of(const Shape& shape, std::span<const T> values) {
    Tensor tensor = Allocate(HostAllocator::Default(), kDTypeOf<T>, shape).value();
    const size_t count = std::min<size_t>(values.size(), tensor.size());
    std::copy_n(values.begin(), count, tensor.mutable_data<T>());
    return tensor;
  }
  template <typename T>
  static Tensor Of(const Shape& shape, std::initializer_list<T> values) {
    return Of<T>(shape, std::span<const T>(values.begin(), values.size()));
  }
  template <typename T>
  static Tensor Scalar(const T& value) {
    return Of<T>({}, std::span<const T>(&value, 1));
  }

  bool valid() const { return dtype_ != DType::kInvalid; }
  bool has_data() const { return buffer_.get() != nullptr; }
  // Null if the elements are in host memory.
  const DeviceMemory* device_memory() const {
    return has_data() ? buffer_.get()->device_memory : nullptr;
  }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return shape_.rank(); }
  int64_t dim(int axis) const { return shape_[axis]; }
  int64_t size() const { return shape_.num_elements(); }
  size_t byte_size() const { return static_cast<size_t>(size()) * DTypeSize(dtype_); }

  template <typename T = std::byte>
  const T* data() const {
    return static_cast<const T*>(data_);
  }
  template <typename T = std::byte>
  T* mutable_data() {
    return static_cast<T*>(data_);
  }
  template <typename T>
  std::span<const T> values() const {
    return {data<T>(), static_cast<size_t>(size())};
  }
  template <typename T>
  std::span<T> mutable_values() {
    return {mutable_data<T>(), static_cast<size_t>(size())};
  }
  template <typename T>
  const T& scalar() const {
    return *data<T>();
  }
  // For plain dtypes.
  std::string_view bytes() const { return {data<char>(), byte_size()}; }

  // Whether nothing else shares the elements.
  bool IsUnique() const {
    return has_data() && buffer_.get()->references.load(std::memory_order_acquire) == 1;
  }

  // The same elements under a shape of the same size.
  Tensor Reshaped(const Shape& shape) const;
  void Reshape(const Shape& shape) { shape_ = shape; }
  // The same bytes as another plain dtype and a shape of the same byte size.
  Tensor Reinterpreted(DType dtype, const Shape& shape) const;
  // Shares the elements that start at `offset`, and keeps all of them alive.
  Tensor View(int64_t offset, const Shape& shape) const;

  absl::StatusOr<Tensor> Clone(Allocator& allocator) const;

  // Shows its reference to the elements, if they can hold handles.
  void Trace(ReferenceTracer& tracer) const;

  void Reset() {
    buffer_ = BufferRef();
    dtype_ = DType::kInvalid;
  }

 private:
  // Lies in front of the elements, in the same allocation, unless they are on a device.
  struct alignas(Allocator::kAlignment) Buffer {
    std::atomic<int64_t> references;
    Allocator* allocator;
    size_t bytes;
    int64_t count;
    DType dtype;
    DeviceMemory* device_memory = nullptr;
    // In its thread's list of those to be freed.
    Buffer* next_unused = nullptr;
  };

  class BufferRef {
   public:
    BufferRef() = default;
    explicit BufferRef(Buffer* adopted) : buffer_(adopted) {}
    BufferRef(const BufferRef& other) : buffer_(other.buffer_) {
      if (buffer_ != nullptr) buffer_->references.fetch_add(1, std::memory_order_relaxed);
    }
    BufferRef(BufferRef&& other) noexcept : buffer_(std::exchange(other.buffer_, nullptr)) {}
    BufferRef& operator=(BufferRef other) noexcept {
      std::swap(buffer_, other.buffer_);
      return *this;
    }
    ~BufferRef() {
      if (buffer_ != nullptr) Release(buffer_);
    }

    Buffer* get() const { return buffer_; }

   private:
    Buffer* buffer_ = nullptr;
  };

  static void Release(Buffer* buffer);
  static void Free(Buffer* buffer);

  BufferRef buffer_;
  void* data_ = nullptr;
  Shape shape_;
  DType dtype_ = DType::kInvalid;
};

// Assigns `count` elements of any dtype. The ranges must not overlap.
void CopyElements(DType dtype, const void* from, void* to, int64_t count);

// The elements of an integer tensor of any width.
int64_t IntegerAt(const Tensor& tensor, int64_t index);
Dims Integers(const Tensor& tensor);
// Sets an element of an integer tensor; false if the value does not fit.
bool SetIntegerAt(Tensor& tensor, int64_t index, int64_t value);

// Whether dtype, shape and every bit of every element agree. Handles and
// variants agree only with themselves.
bool Identical(const Tensor& a, const Tensor& b);

}  // namespace partita

#endif  // PARTITA_TENSOR_TENSOR_H_
