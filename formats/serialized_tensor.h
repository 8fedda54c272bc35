// A tensor as the bytes of a TensorProto.

#ifndef PARTITA_FORMATS_SERIALIZED_TENSOR_H_
#define PARTITA_FORMATS_SERIALIZED_TENSOR_H_

#include <string>
#include <string_view>

#include "kernels/tensor/tensor.h"

namespace partita {

absl::StatusOr<Tensor> ParseSerializedTensor(std::string_view bytes, Allocator& allocator);

// Gives the very bytes that TensorFlow does, for plain dtypes and strings.
absl::StatusOr<std::string> SerializeTensor(const Tensor& tensor);

}  // namespace partita

#endif  // PARTITA_FORMATS_SERIALIZED_TENSOR_H_
