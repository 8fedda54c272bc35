// Tensors whose elements the host cannot address, and the ways between the two memories.

#ifndef PARTITA_TENSOR_DEVICE_MEMORY_H_
#define PARTITA_TENSOR_DEVICE_MEMORY_H_

#include "tensor/tensor.h"

namespace partita {

// Owns the elements of a tensor on a device.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  // Waits for whatever is still to write them.
  virtual absl::Status Download(const void* address, void* to, size_t bytes) const = 0;
};

// One call's ordered work on one device. The tensors that it makes are for that call's thread
// alone until the work has finished. One thread at a time.
class DeviceStream {
 public:
  virtual ~DeviceStream() = default;

  virtual bool Holds(const Tensor& tensor) const = 0;
  virtual absl::StatusOr<Tensor> Allocate(DType dtype, const Shape& shape) = 0;
  // The host's tensor may change as soon as this returns.
  virtual absl::StatusOr<Tensor> Upload(const Tensor& host) = 0;
  // Waits for the copy, so that any call may use the result.
  virtual absl::StatusOr<Tensor> UploadShared(const Tensor& host) = 0;
};

// These give the tensor itself if it is there already. Between devices it passes through the host.
absl::StatusOr<Tensor> ToHost(Tensor tensor, Allocator& allocator);
absl::StatusOr<Tensor> ToDevice(Tensor tensor, DeviceStream& stream, Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_TENSOR_DEVICE_MEMORY_H_
