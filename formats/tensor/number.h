// Converts values between dtypes, and refuses those that do not fit.

#ifndef PARTITA_FORMATS_TENSOR_NUMBER_H_
#define PARTITA_FORMATS_TENSOR_NUMBER_H_

#include <cstdint>
#include <limits>

#include "tensor/tensor.h"

namespace partita {

// Holds any element of any plain dtype exactly.
struct Number {
  long double real = 0;
  long double imag = 0;
};
static_assert(std::numeric_limits<long double>::digits >= 64);

// Returns an ordinary dtype that holds every value of a compact one, such as float32 for an 8-bit
// float. Any other dtype is returned unchanged.
DType WidenedDType(DType dtype);

// The dtype must be plain.
Number NumberAt(const Tensor& tensor, int64_t index);
// Returns false if the dtype cannot hold the number. A float is rounded, but never to infinity.
bool SetNumberAt(Tensor& tensor, int64_t index, Number number);

// An error names the element that does not fit. If `dtype` is kInvalid, the tensor keeps its own.
absl::StatusOr<Tensor> ConvertChecked(const Tensor& tensor, DType dtype);

}  // namespace partita

#endif  // PARTITA_FORMATS_TENSOR_NUMBER_H_
