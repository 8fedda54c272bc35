#include "tensor/device_memory.h"

#include <utility>

#include "tensor/errors.h"

namespace partita {

absl::StatusOr<Tensor> ToHost(Tensor tensor, Allocator& allocator) {
  const DeviceMemory* memory = tensor.device_memory();
  if (memory == nullptr) return tensor;
  ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(allocator, tensor.dtype(), tensor.shape()));
  RETURN_IF_ERROR(memory->Download(tensor.data(), copy.mutable_data(), copy.byte_size()));
  return copy;
}

absl::StatusOr<Tensor> ToDevice(Tensor tensor, DeviceStream& stream, Allocator& allocator) {
  if (stream.Holds(tensor)) return tensor;
  ASSIGN_OR_RETURN(const Tensor host, ToHost(std::move(tensor), allocator));
  return stream.Upload(host);
}

}  // namespace partita
