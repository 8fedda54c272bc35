// Interfaces for tensors in a device's memory, such as a GPU's, and copies between it and the host.

#ifndef PARTITA_TENSOR_DEVICE_MEMORY_H_
#define PARTITA_TENSOR_DEVICE_MEMORY_H_

#include "tensor/tensor.h"

namespace partita {

// Owns the elements of a tensor on a device.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  // Copies bytes to the host, after waiting for any queued work that writes them.
  virtual absl::Status Download(const void* address, void* to, size_t bytes) const = 0;
};

// The ordered work of one call on one device, like a CUDA stream. Until that work has finished,
// only the call's thread may use the tensors that it makes. It is not thread-safe.
class DeviceStream {
 public:
  virtual ~DeviceStream() = default;

  virtual bool Holds(const Tensor& tensor) const = 0;
  virtual absl::StatusOr<Tensor> Allocate(DType dtype, const Shape& shape) = 0;
  // The caller may change `host` as soon as this returns.
  virtual absl::StatusOr<Tensor> Upload(const Tensor& host) = 0;
  // Waits for the copy, so that any call may use the result.
  virtual absl::StatusOr<Tensor> UploadShared(const Tensor& host) = 0;
};

// These return the tensor itself if it is already there. A copy between two devices passes through
// the host.
absl::StatusOr<Tensor> ToHost(Tensor tensor, Allocator& allocator);
absl::StatusOr<Tensor> ToDevice(Tensor tensor, DeviceStream& stream, Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_TENSOR_DEVICE_MEMORY_H_
