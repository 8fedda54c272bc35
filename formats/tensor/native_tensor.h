// Tensors in the messages of the native API.

#ifndef PARTITA_FORMATS_TENSOR_NATIVE_TENSOR_H_
#define PARTITA_FORMATS_TENSOR_NATIVE_TENSOR_H_

#include "tensor/tensor.h"

namespace partita {
namespace v1 {
class Tensor;
}  // namespace v1

// `expected` is used if the message gives no dtype. A value that the dtype cannot hold, such as 1.5
// or 300 for int8, is an error.
absl::StatusOr<Tensor> DecodeNativeTensor(const v1::Tensor& message, Allocator& allocator,
                                          DType expected = DType::kInvalid);

// With `raw`, the elements are sent as bytes, which may share the tensor's buffer. Strings are
// never raw. Fails for handles and variants.
absl::Status EncodeNativeTensor(const Tensor& tensor, bool raw, v1::Tensor& message);

}  // namespace partita

#endif  // PARTITA_FORMATS_TENSOR_NATIVE_TENSOR_H_
