// Moves values between dtypes, and refuses those that do not fit.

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

// The dtype with arithmetic that holds every value of a compact one. Others stay as they are.
DType WidenedDType(DType dtype);

// For plain dtypes.
Number NumberAt(const Tensor& tensor, int64_t index);
// False if the dtype cannot hold the number. A float is rounded, but never to infinity.
bool SetNumberAt(Tensor& tensor, int64_t index, Number number);

// A failure names the element. With kInvalid, the tensor keeps its dtype.
absl::StatusOr<Tensor> ConvertChecked(const Tensor& tensor, DType dtype);

}  // namespace partita

#endif  // PARTITA_FORMATS_TENSOR_NUMBER_H_
