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

// A dense row-major array with reference-counted storage. Copies share the elements, so write only
// to a tensor that you have just allocated or for which IsUnique() is true.
class Tensor {
 public:
  // Makes an invalid tensor, whose dtype is kInvalid.
  Tensor() = default;

  // Plain elements are left uninitialised. Strings, handles and variants start empty.
  static absl::StatusOr<Tensor> Allocate(Allocator& allocator, DType dtype, const Shape& shape);
  static absl::StatusOr<Tensor> Zeros(Allocator& allocator, DType dtype, const Shape& shape);

  // Makes a tensor that has a dtype and a shape but no data, for shape inference.
  static Tensor MetadataOnly(DType dtype, const Shape& shape);

  // Wraps plain elements at an address in a device's memory. `memory` owns them.
  static Tensor OnDevice(DType dtype, const Shape& shape, void* address,
                         std::unique_ptr<DeviceMemory> memory);

  // These make small tensors with the default allocator.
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

  // Returns a view of the same elements with another shape of the same size.
  Tensor Reshaped(const Shape& shape) const;
  void Reshape(const Shape& shape) { shape_ = shape; }
  // Returns a view of the same bytes with another plain dtype, and a shape of the same byte size.
  Tensor Reinterpreted(DType dtype, const Shape& shape) const;
  // Returns a view that starts at element `offset`. It keeps the whole buffer alive.
  Tensor View(int64_t offset, const Shape& shape) const;

  absl::StatusOr<Tensor> Clone(Allocator& allocator) const;

  // Reports its reference to the buffer to the cycle collector, if the elements can hold handles.
  void Trace(ReferenceTracer& tracer) const;

  void Reset() {
    buffer_ = BufferRef();
    dtype_ = DType::kInvalid;
  }

 private:
  // The header of an allocation. The elements follow it, unless they are on a device.
  struct alignas(Allocator::kAlignment) Buffer {
    std::atomic<int64_t> references;
    Allocator* allocator;
    size_t bytes;
    int64_t count;
    DType dtype;
    DeviceMemory* device_memory = nullptr;
    // The next buffer that this thread has queued to be freed. See Release.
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
