// Vector loops for elementwise ops of one operand.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/cpu/simd/loop_table.h"
#include "kernels/cpu/simd/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/loops_unary.cc"
#include "hwy/foreach_target.h"
// These must follow foreach_target.h.
#include "hwy/highway.h"
#include "kernels/cpu/simd/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {
namespace {

// Each op is a struct with a static Of, which takes a vector and perhaps the
// op's parameter. It returns a vector, or a mask if the op's result is bool.
template <typename Op, typename V>
HWY_INLINE auto Evaluate(V x, float parameter) {
  if constexpr (requires { Op::Of(x, x); }) {
    return Op::Of(x, Splat(x, parameter));
  } else {
    return Op::Of(x);
  }
}

template <typename Op, typename T, typename Out>
void UnaryVectors(const void* x, void* out, int64_t count, float parameter) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  const auto* source = static_cast<const T*>(x);
  auto* target = static_cast<Out*>(out);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    StoreResult(d, Evaluate<Op>(hn::LoadU(d, source + i), parameter), target + i, lanes);
  }
  if (const int64_t rest = count - i; rest > 0) {
    StoreResult(d, Evaluate<Op>(hn::LoadN(d, source + i, rest), parameter), target + i, rest);
  }
}

struct Neg {
  static HWY_INLINE auto Of(auto x) { return hn::Neg(x); }
};

struct Abs {
  static HWY_INLINE auto Of(auto x) { return hn::Abs(x); }
};

struct Sign {
  static HWY_INLINE auto Of(auto x) {
    return hn::IfThenElse(hn::Gt(hn::Abs(x), Splat(x, 0)), hn::CopySignToAbs(Splat(x, 1), x), x);
  }
};

struct Square {
  static HWY_INLINE auto Of(auto x) { return hn::Mul(x, x); }
};

struct Sqrt {
  static HWY_INLINE auto Of(auto x) { return hn::Sqrt(x); }
};

struct Rsqrt {
  static HWY_INLINE auto Of(auto x) { return hn::Div(Splat(x, 1), hn::Sqrt(x)); }
};

struct Reciprocal {
  static HWY_INLINE auto Of(auto x) { return hn::Div(Splat(x, 1), x); }
};

struct Floor {
  static HWY_INLINE auto Of(auto x) { return hn::Floor(x); }
};

struct Ceil {
  static HWY_INLINE auto Of(auto x) { return hn::Ceil(x); }
};

// Halves go to the even neighbour.
struct Round {
  static HWY_INLINE auto Of(auto x) { return hn::Round(x); }
};

struct IsNan {
  static HWY_INLINE auto Of(auto x) { return hn::IsNaN(x); }
};

struct IsInf {
  static HWY_INLINE auto Of(auto x) { return hn::IsInf(x); }
};

struct IsFinite {
  static HWY_INLINE auto Of(auto x) { return hn::IsFinite(x); }
};

struct LogicalNot {
  static HWY_INLINE auto Of(auto x) { return hn::IfThenElseZero(IsZero(x), Splat(x, 1)); }
};

struct Exp {
  static HWY_INLINE auto Of(auto x) { return Exponential(x); }
};

struct Expm1 {
  static HWY_INLINE auto Of(auto x) { return ExponentialMinusOne(x); }
};

struct Log {
  static HWY_INLINE auto Of(auto x) { return Logarithm(x); }
};

struct Log1p {
  static HWY_INLINE auto Of(auto x) { return LogarithmOfOnePlus(x); }
};

// Highway's argument reduction holds up to here. The rare lanes beyond, and NaN,
// go to the C library.
constexpr double kLargestAngle = 39000;

template <typename V>
HWY_NOINLINE V MendLargeAngles(V x, V y, double (*exact)(double)) {
  const hn::DFromV<V> d;
  hn::TFromV<V> angles[hn::MaxLanes(d)];
  hn::TFromV<V> results[hn::MaxLanes(d)];
  hn::StoreU(x, d, angles);
  hn::StoreU(y, d, results);
  for (size_t i = 0; i < hn::Lanes(d); ++i) {
    if (!(std::abs(angles[i]) <= kLargestAngle)) results[i] = exact(angles[i]);
  }
  return hn::LoadU(d, results);
}

template <typename V>
HWY_INLINE V ForAnyAngle(V x, V y, double (*exact)(double)) {
  const bool all_small = hn::AllTrue(hn::DFromV<V>(), hn::Le(hn::Abs(x), Splat(x, kLargestAngle)));
  return all_small ? y : MendLargeAngles(x, y, exact);
}

struct Sin {
  static HWY_INLINE auto Of(auto x) {
    return ForAnyAngle(x, hn::Sin(hn::DFromV<decltype(x)>(), x), ::sin);
  }
};

struct Cos {
  static HWY_INLINE auto Of(auto x) {
    return ForAnyAngle(x, hn::Cos(hn::DFromV<decltype(x)>(), x), ::cos);
  }
};

// For an odd function that is x * P(x^2) / Q(x^2) up to `limit`, and rounds to 1
// from there on.
template <typename V, size_t kCount>
HWY_INLINE V SaturatingRational(V x, double limit, const float (&numerator)[kCount],
                                const float (&denominator)[kCount]) {
  const V magnitude = hn::Abs(x);
  const V square = hn::Mul(x, x);
  const V y =
      hn::Div(hn::Mul(magnitude, Polynomial(square, numerator)), Polynomial(square, denominator));
  const V one = Splat(x, 1);
  const auto saturates = hn::Or(hn::Ge(magnitude, Splat(x, limit)), hn::Gt(y, one));
  return hn::CopySign(hn::IfThenElse(saturates, one, y), x);
}

// The three rational functions below are minimax fits for float, whose relative
// errors are under 3e-8 before rounding.
struct Tanh {
  static constexpr float kNumerator[] = {1.33546886e-08F, 2.06091042e-05F, 0.00349558955F,
                                         0.133810269F, 1};
  static constexpr float kDenominator[] = {7.77657008e-07F, 0.000328563708F, 0.0258769877F,
                                           0.467143425F, 1};

  template <typename V>
  static HWY_INLINE V Of(V x) {
    if constexpr (sizeof(hn::TFromV<V>) == sizeof(float)) {
      return SaturatingRational(x, 9, kNumerator, kDenominator);
    } else {
      return hn::Tanh(hn::DFromV<V>(), x);
    }
  }
};

struct Erf {
  static constexpr float kNumerator[] = {2.05008578e-06F, 0.000284883436F, 0.00376564014F,
                                         0.0527487954F,   0.190406981F,    1.12837915F};
  static constexpr float kDenominator[] = {3.80917367e-05F, 0.00116254148F, 0.0149692629F,
                                           0.114109328F,    0.502076534F,   1};

  static HWY_INLINE auto Of(auto x) {
    return SaturatingRational(x, 3.92, kNumerator, kDenominator);
  }
};

// The rounding error in the square of a float.
template <typename V>
HWY_INLINE V SquareError(V x, V square) {
  if constexpr (HWY_NATIVE_FMA) return hn::MulSub(x, x, square);
  // Half of the digits can be squared exactly.
  const hn::DFromV<V> d;
  const V high = hn::And(x, hn::BitCast(d, hn::Set(hn::RebindToUnsigned<decltype(d)>(), ~0xfffU)));
  return hn::MulAdd(hn::Sub(x, high), hn::Add(x, high), hn::MulSub(high, high, square));
}

// exp(-x^2) * P(x) / Q(x), until that underflows.
struct Erfc {
  static constexpr float kNumerator[] = {0.0327985216F, 0.229228232F, 0.731623812F, 1.23842908F, 1};
  static constexpr float kDenominator[] = {0.0581331671F, 0.406322861F, 1.32540534F,
                                           2.40227224F,   2.36680883F,  1};

  template <typename V>
  static HWY_INLINE V Of(V x) {
    const V magnitude = AtMost(hn::Abs(x), 10.1);
    const V square = hn::Mul(magnitude, magnitude);
    // The exponential would magnify the square's rounding error a hundredfold.
    const V lost = SquareError(magnitude, square);
    const V rough = hn::Exp(hn::DFromV<V>(), hn::Neg(square));
    const V ratio = hn::Div(Polynomial(magnitude, kNumerator), Polynomial(magnitude, kDenominator));
    const V y = hn::Mul(hn::NegMulAdd(rough, lost, rough), ratio);
    return hn::IfThenElse(hn::Lt(x, Splat(x, 0)), hn::Sub(Splat(x, 2), y), y);
  }
};

struct Sigmoid {
  static HWY_INLINE auto Of(auto x) {
    return hn::Div(Splat(x, 1), hn::Add(Splat(x, 1), Exponential(hn::Neg(x))));
  }
};

struct Relu {
  static HWY_INLINE auto Of(auto x) { return hn::IfThenZeroElse(hn::Le(x, Splat(x, 0)), x); }
};

struct Relu6 {
  static HWY_INLINE auto Of(auto x) { return AtMost(Relu::Of(x), 6); }
};

struct LeakyRelu {
  static HWY_INLINE auto Of(auto x, auto alpha) {
    return hn::IfThenElse(hn::Gt(x, Splat(x, 0)), x, hn::Mul(x, alpha));
  }
};

struct Elu {
  static HWY_INLINE auto Of(auto x) {
    return hn::IfThenElse(hn::Lt(x, Splat(x, 0)), ExponentialMinusOne(x), x);
  }
};

struct Selu {
  static HWY_INLINE auto Of(auto x) {
    return hn::IfThenElse(hn::Lt(x, Splat(x, 0)),
                          hn::Mul(Splat(x, kSeluScaleTimesAlpha), ExponentialMinusOne(x)),
                          hn::Mul(Splat(x, kSeluScale), x));
  }
};

// max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
struct Softplus {
  template <typename V>
  static HWY_INLINE V Of(V x) {
    const hn::DFromV<V> d;
    return hn::Add(Relu::Of(x), hn::Log1p(d, hn::Exp(d, hn::Neg(hn::Abs(x)))));
  }
};

struct Softsign {
  static HWY_INLINE auto Of(auto x) { return hn::Div(x, hn::Add(hn::Abs(x), Splat(x, 1))); }
};

template <typename Op, typename... Types>
void AddFor(LoopTable& table, std::string_view op, int64_t cost) {
  (table.Add(op, kDTypeOf<Types>, kDTypeOf<Types>, cost, UnaryVectors<Op, Types, Types>), ...);
}

template <typename Op>
void AddForFloats(LoopTable& table, std::string_view op, int64_t cost) {
  AddFor<Op, float, double>(table, op, cost);
}

template <typename Op>
void AddTest(LoopTable& table, std::string_view op) {
  table.Add(op, DType::kFloat32, DType::kBool, 1, UnaryVectors<Op, float, bool>);
  table.Add(op, DType::kFloat64, DType::kBool, 1, UnaryVectors<Op, double, bool>);
}

void AddLoops(LoopTable& table) {
  AddFor<Neg, float, double, int32_t, int64_t>(table, "Neg", 1);
  AddFor<Abs, float, double, int32_t, int64_t>(table, "Abs", 1);
  AddFor<Square, float, double, int32_t, int64_t>(table, "Square", 1);
  AddForFloats<Sign>(table, "Sign", 1);
  AddForFloats<Sqrt>(table, "Sqrt", 3);
  AddForFloats<Rsqrt>(table, "Rsqrt", 4);
  AddForFloats<Reciprocal>(table, "Reciprocal", 2);
  AddForFloats<Floor>(table, "Floor", 1);
  AddForFloats<Ceil>(table, "Ceil", 1);
  AddForFloats<Round>(table, "Round", 1);
  AddTest<IsNan>(table, "IsNan");
  AddTest<IsInf>(table, "IsInf");
  AddTest<IsFinite>(table, "IsFinite");
  table.Add("LogicalNot", DType::kBool, DType::kBool, 1,
            UnaryVectors<LogicalNot, uint8_t, uint8_t>);

  AddForFloats<Exp>(table, "Exp", 4);
  AddForFloats<Expm1>(table, "Expm1", 5);
  AddForFloats<Log>(table, "Log", 6);
  AddForFloats<Log1p>(table, "Log1p", 8);
  AddForFloats<Sin>(table, "Sin", 5);
  AddForFloats<Cos>(table, "Cos", 5);
  AddForFloats<Tanh>(table, "Tanh", 4);
  AddFor<Erf, float>(table, "Erf", 4);
  AddFor<Erfc, float>(table, "Erfc", 8);

  AddForFloats<Sigmoid>(table, "Sigmoid", 5);
  AddForFloats<Relu>(table, "Relu", 1);
  AddForFloats<Relu6>(table, "Relu6", 1);
  AddForFloats<LeakyRelu>(table, "LeakyRelu", 1);
  AddForFloats<Elu>(table, "Elu", 5);
  AddForFloats<Selu>(table, "Selu", 5);
  AddForFloats<Softplus>(table, "Softplus", 12);
  AddForFloats<Softsign>(table, "Softsign", 2);
}

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {

HWY_EXPORT(AddLoops);

void AddVectorUnaryLoops(LoopTable& table) { HWY_DYNAMIC_DISPATCH(AddLoops)(table); }

}  // namespace partita
#endif
