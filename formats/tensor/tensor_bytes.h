// A tensor's elements as one run of bytes, as in TensorProto's tensor_content.

#ifndef PARTITA_FORMATS_TENSOR_TENSOR_BYTES_H_
#define PARTITA_FORMATS_TENSOR_TENSOR_BYTES_H_

#include <span>
#include <string>
#include <string_view>

#include "tensor/tensor.h"

namespace partita {

// Plain elements are stored as they are in memory. Strings are stored as a varint length for each,
// followed by all of their bytes. Fails unless `bytes` holds exactly the tensor.
absl::StatusOr<Tensor> TensorFromBytes(Allocator& allocator, DType dtype, const Shape& shape,
                                       std::string_view bytes);
// The dtype must be plain or string.
std::string TensorToBytes(const Tensor& tensor);

// Sets each nonzero byte of a bool tensor to 1. Bytes from outside may have any value, which a C++
// bool must not.
void NormalizeBools(Tensor& tensor);

// Reverses each run of `word_size` bytes, which converts between big-endian and little-endian.
void SwapByteOrder(std::span<char> bytes, size_t word_size);
// The same for the elements of a plain tensor. The two parts of a complex number keep their order.
void SwapByteOrder(Tensor& tensor);

// Repeats the last of the first `given` elements to the end. If none is given,
// all become zero.
absl::Status RepeatLastElement(Tensor& tensor, int64_t given, const Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_FORMATS_TENSOR_TENSOR_BYTES_H_
