// A tensor's bytes as an absl::Cord, which a message can share with gRPC's buffers. The bytes are
// then copied once on their way in, and not at all on their way out.

#ifndef PARTITA_FORMATS_TENSOR_TENSOR_CORD_H_
#define PARTITA_FORMATS_TENSOR_TENSOR_CORD_H_

#include "absl/strings/cord.h"
#include "tensor/tensor.h"

namespace partita {

// As TensorFromBytes.
absl::StatusOr<Tensor> TensorFromCord(Allocator& allocator, DType dtype, const Shape& shape,
                                      const absl::Cord& bytes);

// As TensorToBytes. The cord may share the tensor's elements, so their allocator must outlive it.
absl::Cord TensorToCord(const Tensor& tensor);

}  // namespace partita

#endif  // PARTITA_FORMATS_TENSOR_TENSOR_CORD_H_
