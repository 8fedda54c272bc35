// A tensor as the bytes of a TensorProto.

#ifndef PARTITA_FORMATS_TENSOR_SERIALIZED_TENSOR_H_
#define PARTITA_FORMATS_TENSOR_SERIALIZED_TENSOR_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "tensor/tensor.h"

namespace partita {

absl::StatusOr<Tensor> ParseSerializedTensor(std::string_view bytes, Allocator& allocator);

// Whether strings go one to a field, or all into `tensor_content`. TensorFlow's ops differ in that.
enum class StringLayout : uint8_t { kFields, kPacked };

// Gives the very bytes that TensorFlow does, for plain dtypes and strings.
absl::StatusOr<std::string> SerializeTensor(const Tensor& tensor, StringLayout layout);

}  // namespace partita

#endif  // PARTITA_FORMATS_TENSOR_SERIALIZED_TENSOR_H_
