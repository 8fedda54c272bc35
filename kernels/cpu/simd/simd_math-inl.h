// Vector functions that are right for every input. Highway's own assume a range,
// and say nothing of NaN or the infinities.

// Highway includes this once per target.
#if defined(PARTITA_KERNELS_CPU_SIMD_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PARTITA_KERNELS_CPU_SIMD_SIMD_MATH_INL_H_
#undef PARTITA_KERNELS_CPU_SIMD_SIMD_MATH_INL_H_
#else
#define PARTITA_KERNELS_CPU_SIMD_SIMD_MATH_INL_H_
#endif

#include <cstddef>
#include <cstdint>
#include <limits>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// `value` in every lane of a vector like the first argument.
template <typename V>
HWY_INLINE V Splat(V /*like*/, double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

template <typename V>
HWY_INLINE auto IsZero(V x) {
  return hn::Eq(x, Splat(x, 0));
}

// The larger and the smaller of two, or NaN if either is.
template <typename V>
HWY_INLINE V Maximum(V a, V b) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
  } else {
    return hn::Max(a, b);
  }
}

template <typename V>
HWY_INLINE V Minimum(V a, V b) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
  } else {
    return hn::Min(a, b);
  }
}

// Clamps from above, and lets a NaN through.
template <typename V>
HWY_INLINE V AtMost(V x, double limit) {
  return hn::IfThenElse(hn::Gt(x, Splat(x, limit)), Splat(x, limit), x);
}

// Coefficients go from the highest power down.
template <typename V, size_t kCount>
HWY_INLINE V Polynomial(V x, const float (&coefficients)[kCount]) {
  V sum = Splat(x, coefficients[0]);
  HWY_UNROLL(8)
  for (size_t i = 1; i < kCount; ++i) sum = hn::MulAdd(sum, x, Splat(x, coefficients[i]));
  return sum;
}

// The exponential of this value overflows to infinity, while Highway's intermediate steps do not.
template <typename V>
inline constexpr double kExpOverflows = sizeof(hn::TFromV<V>) == 4 ? 89 : 710;

template <typename V>
HWY_INLINE V Exponential(V x) {
  const V y = hn::Exp(hn::DFromV<V>(), hn::Min(x, Splat(x, kExpOverflows<V>)));
  return hn::IfThenElse(hn::IsNaN(x), x, y);
}

template <typename V>
HWY_INLINE V ExponentialMinusOne(V x) {
  return hn::Expm1(hn::DFromV<V>(), AtMost(x, kExpOverflows<V>));
}

// Corrects `y`, a logarithm of `x` that is valid only strictly between `pole` and infinity.
template <typename V>
HWY_INLINE V WithLogarithmLimits(V x, V y, double pole) {
  const hn::DFromV<V> d;
  y = hn::IfThenElse(hn::Gt(x, Splat(x, pole)), y, hn::NaN(d));
  y = hn::IfThenElse(hn::Eq(x, Splat(x, pole)), hn::Neg(hn::Inf(d)), y);
  return hn::IfThenElse(hn::Eq(x, hn::Inf(d)), x, y);
}

template <typename V>
HWY_INLINE V Logarithm(V x) {
  return WithLogarithmLimits(x, hn::Log(hn::DFromV<V>(), x), 0);
}

template <typename V>
HWY_INLINE V LogarithmOfOnePlus(V x) {
  return WithLogarithmLimits(x, hn::Log1p(hn::DFromV<V>(), x), -1);
}

// Stores the first `count` lanes of a vector, or of a mask as bools.
template <typename D, typename Result, typename Out>
HWY_INLINE void StoreResult(D d, Result result, Out* out, size_t count) {
  if constexpr (hwy::IsSame<Out, bool>()) {
    const hn::RebindToUnsigned<D> words;
    const hn::Rebind<uint8_t, D> bytes;
    const auto ones = hn::IfThenElseZero(hn::RebindMask(words, result), hn::Set(words, 1));
    StoreResult(bytes, hn::TruncateTo(bytes, ones), reinterpret_cast<uint8_t*>(out), count);
  } else if (count == hn::Lanes(d)) {
    hn::StoreU(result, d, out);
  } else {
    hn::StoreN(result, d, out, count);
  }
}

}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // PARTITA_KERNELS_CPU_SIMD_SIMD_MATH_INL_H_
