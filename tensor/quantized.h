#ifndef PARTITA_TENSOR_QUANTIZED_H_
#define PARTITA_TENSOR_QUANTIZED_H_

#include "tensor/dtype.h"

namespace partita {

// Returns the integer dtype in which a quantised dtype is stored, such as int8 for qint8. Any other
// dtype is returned unchanged.
constexpr DType Unquantized(DType dtype) {
  switch (dtype) {
    case DType::kQInt8:
      return DType::kInt8;
    case DType::kQUInt8:
      return DType::kUInt8;
    case DType::kQInt16:
      return DType::kInt16;
    case DType::kQUInt16:
      return DType::kUInt16;
    case DType::kQInt32:
      return DType::kInt32;
    default:
      return dtype;
  }
}

}  // namespace partita

#endif  // PARTITA_TENSOR_QUANTIZED_H_
