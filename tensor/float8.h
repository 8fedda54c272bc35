// The two 8-bit floats. They are only stored and converted, and have no arithmetic.

#ifndef PARTITA_TENSOR_FLOAT8_H_
#define PARTITA_TENSOR_FLOAT8_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace partita {

// A sign bit, an exponent, and `kFractionBits` of fraction. In a format without infinity, the
// highest exponent holds finite numbers too, and a value that overflows becomes NaN.
template <int kFractionBits, bool kHasInfinity>
class Float8 {
 public:
  // Rounds to the nearest value, with ties to even.
  explicit Float8(double value)
      : bits_(EncodeMagnitude(std::abs(value)) | (std::signbit(value) ? kSign : 0)) {}

  explicit operator double() const {
    const int code = bits_ & ~kSign;
    const int scale = std::max(code / kSteps - 1, 0);
    double magnitude = std::ldexp(code - scale * kSteps, scale + kMinExponent - kFractionBits);
    if (code >= kOverflow) magnitude = std::numeric_limits<double>::quiet_NaN();
    if (code == kOverflow && kHasInfinity) magnitude = std::numeric_limits<double>::infinity();
    return (bits_ & kSign) != 0 ? -magnitude : magnitude;
  }

 private:
  // The number of values that share an exponent.
  static constexpr int kSteps = 1 << kFractionBits;
  static constexpr int kMinExponent = 2 - (1 << (6 - kFractionBits));
  static constexpr int kSign = 0x80;
  static constexpr int kNan = kHasInfinity ? 0x7e : 0x7f;
  static constexpr int kOverflow = kHasInfinity ? kSign - kSteps : kNan;

  static int EncodeMagnitude(double magnitude) {
    if (std::isnan(magnitude)) return kNan;
    if (std::isinf(magnitude)) return kOverflow;
    const int exponent =
        magnitude == 0 ? kMinExponent : std::max(std::ilogb(magnitude), kMinExponent);
    // A fraction that rounds up to a whole carries into the exponent.
    const auto steps =
        static_cast<int>(std::nearbyint(std::ldexp(magnitude, kFractionBits - exponent)));
    return std::min((exponent - kMinExponent) * kSteps + steps, kOverflow);
  }

  uint8_t bits_;
};

using Float8E5M2 = Float8<2, true>;
using Float8E4M3 = Float8<3, false>;

}  // namespace partita

#endif  // PARTITA_TENSOR_FLOAT8_H_
