#include "kernels/cpu/simd/float8.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tensor/dispatch.h"

namespace partita {
namespace {

// A sign, an exponent and `kFractionBits`. With no infinity, the highest exponent holds
// numbers too, and what overflows becomes NaN.
template <int kFractionBits, bool kHasInfinity>
struct Float8 {
  static constexpr int kSteps = 1 << kFractionBits;
  static constexpr int kMinExponent = 2 - (1 << (6 - kFractionBits));
  static constexpr int kSign = 0x80;
  static constexpr int kNan = kHasInfinity ? 0x7e : 0x7f;
  static constexpr int kOverflow = kHasInfinity ? kSign - kSteps : kNan;

  static int Magnitude(double size) {
    if (std::isnan(size)) return kNan;
    if (std::isinf(size)) return kOverflow;
    const int exponent = size == 0 ? kMinExponent : std::max(std::ilogb(size), kMinExponent);
    // Ties go to even. A fraction that rounds up to a whole carries into the exponent.
    const auto steps = static_cast<int>(std::nearbyint(std::ldexp(size, kFractionBits - exponent)));
    return std::min((exponent - kMinExponent) * kSteps + steps, kOverflow);
  }

  static Float8 From(double value) {
    return {static_cast<uint8_t>(Magnitude(std::abs(value)) | (std::signbit(value) ? kSign : 0))};
  }

  double ToDouble() const {
    const int magnitude = bits & ~kSign;
    const int scale = std::max(magnitude / kSteps - 1, 0);
    double size = std::ldexp(magnitude - scale * kSteps, scale + kMinExponent - kFractionBits);
    if (magnitude >= kOverflow) size = std::numeric_limits<double>::quiet_NaN();
    if (magnitude == kOverflow && kHasInfinity) size = std::numeric_limits<double>::infinity();
    return (bits & kSign) != 0 ? -size : size;
  }

  uint8_t bits;
};

template <typename From, typename To>
void ConvertThroughDouble(const void* from, void* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const From source = static_cast<const From*>(from)[i];
    double value = 0;
    if constexpr (sizeof(From) == 1) {
      value = source.ToDouble();
    } else {
      value = ConvertElement<double>(source);
    }
    if constexpr (sizeof(To) == 1) {
      static_cast<To*>(to)[i] = To::From(value);
    } else {
      static_cast<To*>(to)[i] = ConvertElement<To>(value);
    }
  }
}

template <typename Visitor>
void VisitFloat(DType dtype, Visitor visitor) {
  if (dtype == DType::kFloat8E5M2) visitor.template operator()<Float8<2, true>>();
  if (dtype == DType::kFloat8E4M3) visitor.template operator()<Float8<3, false>>();
  Visit<FloatTypes::With<Half, BFloat16>>(dtype, visitor);
}

}  // namespace

ConvertLoop FindFloat8Loop(DType from, DType to) {
  ConvertLoop loop = nullptr;
  VisitFloat(from, [&]<typename From>() {
    VisitFloat(to, [&]<typename To>() {
      if constexpr (sizeof(From) == 1 || sizeof(To) == 1) loop = ConvertThroughDouble<From, To>;
    });
  });
  return loop;
}

}  // namespace partita
