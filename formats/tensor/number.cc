#include "formats/tensor/number.h"

#include <cmath>

#include "tensor/dispatch.h"
#include "tensor/float8.h"
#include "tensor/quantized.h"
#include "tensor/summary.h"

namespace partita {
namespace {

bool IsWholeBetween(long double value, long double lowest, long double highest) {
  return value >= lowest && value <= highest && std::trunc(value) == value;
}

template <typename T>
bool Store(long double value, T& element) {
  if constexpr (std::is_integral_v<T>) {
    if (!IsWholeBetween(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()))
      return false;
    element = static_cast<T>(value);
    return true;
  } else {
    element = ConvertElement<T>(value);
    // A value that is too large becomes infinite, or NaN in a format that has no infinity.
    const auto stored = ConvertElement<double>(element);
    return std::isinf(stored) == std::isinf(value) && std::isnan(stored) == std::isnan(value);
  }
}

absl::Status RefuseElement(const Tensor& tensor, int64_t index, DType dtype) {
  Dims position(tensor.rank());
  int64_t rest = index;
  for (int axis = tensor.rank() - 1; axis >= 0; --axis) {
    position[axis] = rest % tensor.dim(axis);
    rest /= tensor.dim(axis);
  }
  ASSIGN_OR_RETURN(const Tensor element,
                   ConvertChecked(tensor.View(index, {}), WidenedDType(tensor.dtype())));
  return InvalidArgument(position.empty() ? "the value" : "element " + DimsToString(position),
                         " is ", ElementToString(element, 0), ", which ", dtype, " cannot hold");
}

}  // namespace

DType WidenedDType(DType dtype) {
  if (kFloat8Types.contains(dtype)) return DType::kFloat32;
  if (dtype == DType::kInt4) return DType::kInt8;
  return dtype == DType::kUInt4 ? DType::kUInt8 : Unquantized(dtype);
}

Number NumberAt(const Tensor& tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::kFloat8E5M2)
    return {.real = static_cast<double>(tensor.data<Float8E5M2>()[index])};
  if (dtype == DType::kFloat8E4M3)
    return {.real = static_cast<double>(tensor.data<Float8E4M3>()[index])};
  if (dtype == DType::kInt4 || dtype == DType::kUInt4) {
    const int bits = tensor.data<uint8_t>()[index] & 0xf;
    return {.real = static_cast<long double>(dtype == DType::kInt4 && bits > 7 ? bits - 16 : bits)};
  }
  Number number;
  Visit<PlainTypes>(WidenedDType(dtype), [&]<typename T>() {
    const T element = tensor.data<T>()[index];
    number.real = ConvertElement<long double>(element);
    if constexpr (kIsComplex<T>) number.imag = element.imag();
  });
  return number;
}

bool SetNumberAt(Tensor& tensor, int64_t index, Number number) {
  const DType dtype = tensor.dtype();
  if (number.imag != 0 && !kComplexTypes.contains(dtype)) return false;
  if (dtype == DType::kFloat8E5M2)
    return Store(number.real, tensor.mutable_data<Float8E5M2>()[index]);
  if (dtype == DType::kFloat8E4M3)
    return Store(number.real, tensor.mutable_data<Float8E4M3>()[index]);
  if (dtype == DType::kInt4 || dtype == DType::kUInt4) {
    const int lowest = dtype == DType::kInt4 ? -8 : 0;
    if (!IsWholeBetween(number.real, lowest, lowest + 15)) return false;
    tensor.mutable_data<uint8_t>()[index] = static_cast<int>(number.real) & 0xf;
    return true;
  }
  bool fits = false;
  Visit<PlainTypes>(WidenedDType(dtype), [&]<typename T>() {
    if constexpr (kIsComplex<T>) {
      auto* parts = tensor.mutable_data<typename T::value_type>() + 2 * index;
      fits = Store(number.real, parts[0]) && Store(number.imag, parts[1]);
    } else {
      fits = Store(number.real, tensor.mutable_data<T>()[index]);
    }
  });
  return fits;
}

absl::StatusOr<Tensor> ConvertChecked(const Tensor& tensor, DType dtype) {
  if (dtype == DType::kInvalid || dtype == tensor.dtype()) return tensor;
  if (!IsPlain(dtype) || !IsPlain(tensor.dtype()))
    return InvalidArgument("it holds ", tensor.dtype(), ", but ", dtype, " is wanted");
  ASSIGN_OR_RETURN(Tensor result,
                   Tensor::Allocate(HostAllocator::Default(), dtype, tensor.shape()));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!SetNumberAt(result, i, NumberAt(tensor, i))) return RefuseElement(tensor, i, dtype);
  }
  return result;
}

}  // namespace partita
