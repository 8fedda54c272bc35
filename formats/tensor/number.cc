#include "formats/tensor/number.h"

#include <cmath>

#include "tensor/dispatch.h"
#include "tensor/summary.h"

namespace partita {
namespace {

// The lower seven bits of an 8-bit float are a code that grows with its magnitude.
class Float8Codes {
 public:
  explicit Float8Codes(DType dtype)
      : has_infinity_(dtype == DType::kFloat8E5M2),
        fraction_bits_(has_infinity_ ? 2 : 3),
        bias_(has_infinity_ ? 15 : 7),
        largest_(has_infinity_ ? 0x7b : 0x7e),
        quiet_nan_(has_infinity_ ? 0x7e : 0x7f) {}

  double Decode(uint8_t bits) const {
    const int code = bits & ~kSign;
    if (code > largest_ && !(has_infinity_ && code == largest_ + 1)) return NAN;
    const double magnitude = code > largest_ ? INFINITY : Magnitude(code);
    return (bits & kSign) != 0 ? -magnitude : magnitude;
  }

  bool Encode(long double value, uint8_t& bits) const {
    const int sign = std::signbit(value) ? kSign : 0;
    if (!std::isfinite(value)) {
      bits = sign | (std::isnan(value) ? quiet_nan_ : largest_ + 1);
      return std::isnan(value) || has_infinity_;
    }
    const long double magnitude = std::abs(value);
    int code = 0;
    for (int step = 64; step > 0; step /= 2) {
      if (Magnitude(code + step) <= magnitude) code += step;
    }
    const double middle = (Magnitude(code) + Magnitude(code + 1)) / 2;
    if (magnitude > middle || (magnitude == middle && code % 2 == 1)) ++code;
    bits = sign | code;
    return code <= largest_;
  }

 private:
  static constexpr int kSign = 0x80;

  double Magnitude(int code) const {
    const int one = 1 << fraction_bits_;
    const int exponent = code / one;
    return std::ldexp(code % one + (exponent > 0 ? one : 0),
                      std::max(exponent, 1) - bias_ - fraction_bits_);
  }

  bool has_infinity_;
  int fraction_bits_;
  int bias_;
  int largest_;
  int quiet_nan_;
};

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
    return std::isinf(value) || !std::isinf(ConvertElement<double>(element));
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
                   ConvertChecked(tensor.View(index, {}), OrdinaryDType(tensor.dtype())));
  return InvalidArgument(position.empty() ? "the value" : "element " + DimsToString(position),
                         " is ", ElementToString(element, 0), ", which ", dtype, " cannot hold");
}

}  // namespace

DType OrdinaryDType(DType dtype) {
  switch (dtype) {
    case DType::kFloat8E5M2:
    case DType::kFloat8E4M3:
      return DType::kFloat32;
    case DType::kInt4:
    case DType::kQInt8:
      return DType::kInt8;
    case DType::kUInt4:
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

Number NumberAt(const Tensor& tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  if (kFloat8Types.contains(dtype))
    return {.real = Float8Codes(dtype).Decode(tensor.data<uint8_t>()[index])};
  if (dtype == DType::kInt4 || dtype == DType::kUInt4) {
    const int bits = tensor.data<uint8_t>()[index] & 0xf;
    return {.real = static_cast<long double>(dtype == DType::kInt4 && bits > 7 ? bits - 16 : bits)};
  }
  Number number;
  Visit<PlainTypes>(OrdinaryDType(dtype), [&]<typename T>() {
    const T element = tensor.data<T>()[index];
    number.real = ConvertElement<long double>(element);
    if constexpr (kIsComplex<T>) number.imag = element.imag();
  });
  return number;
}

bool SetNumberAt(Tensor& tensor, int64_t index, Number number) {
  const DType dtype = tensor.dtype();
  if (number.imag != 0 && !kComplexTypes.contains(dtype)) return false;
  if (kFloat8Types.contains(dtype))
    return Float8Codes(dtype).Encode(number.real, tensor.mutable_data<uint8_t>()[index]);
  if (dtype == DType::kInt4 || dtype == DType::kUInt4) {
    const int lowest = dtype == DType::kInt4 ? -8 : 0;
    if (!IsWholeBetween(number.real, lowest, lowest + 15)) return false;
    tensor.mutable_data<uint8_t>()[index] = static_cast<int>(number.real) & 0xf;
    return true;
  }
  bool fits = false;
  Visit<PlainTypes>(OrdinaryDType(dtype), [&]<typename T>() {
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
