// A tensor as the bytes of a TensorProto.

#ifndef PARTITA_FORMATS_TENSOR_SERIALIZED_TENSOR_H_
#define PARTITA_FORMATS_TENSOR_SERIALIZED_TENSOR_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "tensor/tensor.h"

namespace partita {

absl::StatusOr<Tensor> ParseSerializedTensor(std::string_view bytes, Allocator& allocator);

// Whether strings are written to `string_val` or packed into `tensor_content`. TensorFlow's ops
// differ in which they use.
enum class StringLayout : uint8_t { kFields, kPacked };

// For plain dtypes and strings, the result is byte for byte what TensorFlow writes.
absl::StatusOr<std::string> SerializeTensor(const Tensor& tensor, StringLayout layout);

}  // namespace partita

#endif  // PARTITA_FORMATS_TENSOR_SERIALIZED_TENSOR_H_
