// Vector loops for elementwise ops of two operands.

#include <cmath>
#include <cstdint>

#include "kernels/cpu/simd/loop_table.h"
#include "kernels/cpu/simd/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/loops_binary.cc"
#include "hwy/foreach_target.h"
// These must follow foreach_target.h.
#include "hwy/highway.h"
#include "kernels/cpu/simd/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {
namespace {

// Each op is a struct with a static Of, which takes two vectors and perhaps the
// op's parameter. It returns a vector, or a mask if the op's result is bool.
template <typename Op, typename V>
HWY_INLINE auto Evaluate(V a, V b, float parameter) {
  if constexpr (requires { Op::Of(a, b, a); }) {
    return Op::Of(a, b, Splat(a, parameter));
  } else {
    return Op::Of(a, b);
  }
}

// Reads an operand's rows a vector at a time. A repeated element is spread over
// one vector in memory, which is then read again and again, so that one loop
// serves every kind of operand.
template <typename T>
class RowReader {
 public:
  using Tag = hn::ScalableTag<T>;

  // `spread` has room for one vector.
  HWY_INLINE RowReader(const Operand& operand, int64_t row, T* spread)
      : next_(static_cast<const T*>(operand.data) + row * operand.row_stride),
        step_(operand.repeats ? 0 : hn::Lanes(Tag())) {
    if (!operand.repeats) return;
    hn::Store(hn::Set(Tag(), *next_), Tag(), spread);
    next_ = spread;
  }

  HWY_INLINE auto Next() {
    const auto values = hn::LoadU(Tag(), next_);
    next_ += step_;
    return values;
  }
  HWY_INLINE auto Last(int64_t count) const { return hn::LoadN(Tag(), next_, count); }

 private:
  const T* next_;
  int64_t step_;
};

template <typename Op, typename T, typename Out>
HWY_NOINLINE void BinaryVectors(const BinaryBlock& block, float parameter) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  const int64_t rest = block.cols % lanes;
  const int64_t whole = block.cols - rest;
  HWY_ALIGN T a_spread[hn::MaxLanes(d)];
  HWY_ALIGN T b_spread[hn::MaxLanes(d)];
  for (int64_t row = 0; row < block.rows; ++row) {
    RowReader<T> a(block.a, row, a_spread);
    RowReader<T> b(block.b, row, b_spread);
    Out* out = static_cast<Out*>(block.out) + row * block.cols;
    for (int64_t i = 0; i < whole; i += lanes) {
      StoreResult(d, Evaluate<Op>(a.Next(), b.Next(), parameter), out + i, lanes);
    }
    if (rest > 0) {
      StoreResult(d, Evaluate<Op>(a.Last(rest), b.Last(rest), parameter), out + whole, rest);
    }
  }
}

struct Add {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::Add(a, b); }
};

struct Sub {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::Sub(a, b); }
};

struct Mul {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::Mul(a, b); }
};

struct Div {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::Div(a, b); }
};

struct FloorDiv {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::Floor(hn::Div(a, b)); }
};

struct TruncateDiv {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::Trunc(hn::Div(a, b)); }
};

struct Larger {
  static HWY_INLINE auto Of(auto a, auto b) { return Maximum(a, b); }
};

struct Smaller {
  static HWY_INLINE auto Of(auto a, auto b) { return Minimum(a, b); }
};

// The two halves of ClipByValue. Unlike Larger and Smaller, they keep x where the bound is equal to
// it or is NaN.
struct ClipAbove {
  static HWY_INLINE auto Of(auto x, auto high) { return hn::IfThenElse(hn::Gt(x, high), high, x); }
};

struct ClipBelow {
  static HWY_INLINE auto Of(auto x, auto low) { return hn::IfThenElse(hn::Lt(x, low), low, x); }
};

struct SquaredDifference {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::Mul(hn::Sub(a, b), hn::Sub(a, b)); }
};

struct DivNoNan {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::IfThenZeroElse(IsZero(b), hn::Div(a, b)); }
};

struct MulNoNan {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::IfThenZeroElse(IsZero(b), hn::Mul(a, b)); }
};

struct Xdivy {
  static HWY_INLINE auto Of(auto x, auto y) { return hn::IfThenZeroElse(IsZero(x), hn::Div(x, y)); }
};

struct Xlogy {
  static HWY_INLINE auto Of(auto x, auto y) { return MulNoNan::Of(Logarithm(y), x); }
};

struct Xlog1py {
  static HWY_INLINE auto Of(auto x, auto y) { return MulNoNan::Of(LogarithmOfOnePlus(y), x); }
};

struct And {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::And(a, b); }
};

struct Or {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::Or(a, b); }
};

struct Xor {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::Xor(a, b); }
};

struct Equal {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::Eq(a, b); }
};

// Highway's Ne is false for NaN on some targets.
struct NotEqual {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::Not(hn::Eq(a, b)); }
};

struct Less {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::Lt(a, b); }
};

struct LessEqual {
  static HWY_INLINE auto Of(auto a, auto b) { return hn::Le(a, b); }
};

template <typename Op, typename T>
void CompareSwapped(const BinaryBlock& block, float parameter) {
  BinaryBlock swapped = block;
  swapped.a = block.b;
  swapped.b = block.a;
  BinaryVectors<Op, T, bool>(swapped, parameter);
}

struct PowerOfTwo {
  static HWY_INLINE auto Of(auto x, auto /*exponent*/) { return hn::Mul(x, x); }
};

struct PowerOfThree {
  static HWY_INLINE auto Of(auto x, auto /*exponent*/) { return hn::Mul(hn::Mul(x, x), x); }
};

// Unlike a square root, pow(x, 0.5) is positive at minus zero and at minus infinity.
struct PowerOfHalf {
  static HWY_INLINE auto Of(auto x, auto /*exponent*/) {
    return hn::Sqrt(hn::IfThenElse(hn::Or(hn::IsInf(x), IsZero(x)), hn::Abs(x), x));
  }
};

template <typename T>
void Power(const BinaryBlock& block, float parameter) {
  if (block.b.repeats && (block.rows == 1 || block.b.row_stride == 0)) {
    const T exponent = *static_cast<const T*>(block.b.data);
    if (exponent == 2) return BinaryVectors<PowerOfTwo, T, T>(block, parameter);
    if (exponent == 3) return BinaryVectors<PowerOfThree, T, T>(block, parameter);
    if (exponent == 0.5) return BinaryVectors<PowerOfHalf, T, T>(block, parameter);
  }
  for (int64_t row = 0; row < block.rows; ++row) {
    const T* a = static_cast<const T*>(block.a.data) + row * block.a.row_stride;
    const T* b = static_cast<const T*>(block.b.data) + row * block.b.row_stride;
    T* out = static_cast<T*>(block.out) + row * block.cols;
    for (int64_t i = 0; i < block.cols; ++i) {
      out[i] = std::pow(a[block.a.repeats ? 0 : i], b[block.b.repeats ? 0 : i]);
    }
  }
}

// The next three are zero where `dy` is, even at a pole.
struct SqrtGrad {
  static HWY_INLINE auto Of(auto y, auto dy) { return Xdivy::Of(hn::Mul(dy, Splat(y, 0.5)), y); }
};

struct RsqrtGrad {
  static HWY_INLINE auto Of(auto y, auto dy) {
    const auto scaled = hn::Mul(hn::Mul(dy, Splat(y, -0.5)), y);
    return hn::IfThenZeroElse(IsZero(dy), hn::Mul(scaled, hn::Mul(y, y)));
  }
};

struct ReciprocalGrad {
  static HWY_INLINE auto Of(auto y, auto dy) { return MulNoNan::Of(hn::Neg(hn::Mul(y, y)), dy); }
};

struct TanhGrad {
  static HWY_INLINE auto Of(auto y, auto dy) {
    return hn::Mul(dy, hn::NegMulAdd(y, y, Splat(y, 1)));
  }
};

struct SigmoidGrad {
  static HWY_INLINE auto Of(auto y, auto dy) {
    return hn::Mul(hn::Mul(dy, y), hn::Sub(Splat(y, 1), y));
  }
};

// These two multiply rather than select, so that a NaN in `dy` always shows.
struct ReluGrad {
  static HWY_INLINE auto Of(auto dy, auto x) {
    return hn::Mul(dy, hn::IfThenElseZero(hn::Gt(x, Splat(x, 0)), Splat(x, 1)));
  }
};

struct Relu6Grad {
  static HWY_INLINE auto Of(auto dy, auto x) {
    const auto is_linear = hn::And(hn::Gt(x, Splat(x, 0)), hn::Lt(x, Splat(x, 6)));
    return hn::Mul(dy, hn::IfThenElseZero(is_linear, Splat(x, 1)));
  }
};

struct LeakyReluGrad {
  static HWY_INLINE auto Of(auto dy, auto x, auto alpha) {
    return hn::IfThenElse(hn::Gt(x, Splat(x, 0)), dy, hn::Mul(dy, alpha));
  }
};

struct EluGrad {
  static HWY_INLINE auto Of(auto dy, auto y) {
    return hn::IfThenElse(hn::Lt(y, Splat(y, 0)), hn::Mul(dy, hn::Add(y, Splat(y, 1))), dy);
  }
};

struct SeluGrad {
  static HWY_INLINE auto Of(auto dy, auto y) {
    const auto left_slope = hn::Add(y, Splat(y, kSeluScaleTimesAlpha));
    return hn::Mul(dy, hn::IfThenElse(hn::Lt(y, Splat(y, 0)), left_slope, Splat(y, kSeluScale)));
  }
};

struct SoftplusGrad {
  static HWY_INLINE auto Of(auto dy, auto x) {
    return hn::Div(dy, hn::Add(Splat(x, 1), Exponential(hn::Neg(x))));
  }
};

struct SoftsignGrad {
  static HWY_INLINE auto Of(auto dy, auto x) {
    const auto divisor = hn::Add(hn::Abs(x), Splat(x, 1));
    return hn::Div(dy, hn::Mul(divisor, divisor));
  }
};

template <typename Op, typename... Types>
void AddFor(LoopTable& table, std::string_view op, int64_t cost) {
  (table.Add(op, kDTypeOf<Types>, kDTypeOf<Types>, cost, BinaryVectors<Op, Types, Types>), ...);
}

template <typename Op>
void AddForFloats(LoopTable& table, std::string_view op, int64_t cost) {
  AddFor<Op, float, double>(table, op, cost);
}

template <typename T>
void AddArithmetic(LoopTable& table) {
  AddFor<Add, T>(table, "Add", 1);
  AddFor<Sub, T>(table, "Sub", 1);
  AddFor<Mul, T>(table, "Mul", 1);
  AddFor<Larger, T>(table, "Maximum", 1);
  AddFor<Smaller, T>(table, "Minimum", 1);
  AddFor<SquaredDifference, T>(table, "SquaredDifference", 1);
  table.Add("Equal", kDTypeOf<T>, DType::kBool, 1, BinaryVectors<Equal, T, bool>);
  table.Add("NotEqual", kDTypeOf<T>, DType::kBool, 1, BinaryVectors<NotEqual, T, bool>);
  table.Add("Less", kDTypeOf<T>, DType::kBool, 1, BinaryVectors<Less, T, bool>);
  table.Add("LessEqual", kDTypeOf<T>, DType::kBool, 1, BinaryVectors<LessEqual, T, bool>);
  table.Add("Greater", kDTypeOf<T>, DType::kBool, 1, CompareSwapped<Less, T>);
  table.Add("GreaterEqual", kDTypeOf<T>, DType::kBool, 1, CompareSwapped<LessEqual, T>);
}

void AddGradients(LoopTable& table) {
  AddForFloats<SqrtGrad>(table, "SqrtGrad", 2);
  AddForFloats<RsqrtGrad>(table, "RsqrtGrad", 1);
  AddForFloats<ReciprocalGrad>(table, "ReciprocalGrad", 1);
  AddForFloats<TanhGrad>(table, "TanhGrad", 1);
  AddForFloats<SigmoidGrad>(table, "SigmoidGrad", 1);
  AddForFloats<ReluGrad>(table, "ReluGrad", 1);
  AddForFloats<Relu6Grad>(table, "Relu6Grad", 1);
  AddForFloats<LeakyReluGrad>(table, "LeakyReluGrad", 1);
  AddForFloats<EluGrad>(table, "EluGrad", 1);
  AddForFloats<SeluGrad>(table, "SeluGrad", 1);
  AddForFloats<SoftplusGrad>(table, "SoftplusGrad", 5);
  AddForFloats<SoftsignGrad>(table, "SoftsignGrad", 2);
}

void AddLoops(LoopTable& table) {
  AddArithmetic<float>(table);
  AddArithmetic<double>(table);
  AddArithmetic<int32_t>(table);
  AddArithmetic<int64_t>(table);
  AddForFloats<ClipAbove>(table, "ClipAbove", 1);
  AddForFloats<ClipBelow>(table, "ClipBelow", 1);
  AddForFloats<Div>(table, "Div", 2);
  AddForFloats<FloorDiv>(table, "FloorDiv", 2);
  AddForFloats<TruncateDiv>(table, "TruncateDiv", 2);
  AddForFloats<DivNoNan>(table, "DivNoNan", 2);
  AddForFloats<MulNoNan>(table, "MulNoNan", 1);
  AddForFloats<Xdivy>(table, "Xdivy", 2);
  AddForFloats<Xlogy>(table, "Xlogy", 6);
  AddForFloats<Xlog1py>(table, "Xlog1py", 8);
  // The cost lies between those of the common exponents and of the others.
  table.Add("Pow", DType::kFloat32, DType::kFloat32, 8, Power<float>);
  table.Add("Pow", DType::kFloat64, DType::kFloat64, 8, Power<double>);

  AddFor<And, int32_t, int64_t>(table, "BitwiseAnd", 1);
  AddFor<Or, int32_t, int64_t>(table, "BitwiseOr", 1);
  AddFor<Xor, int32_t, int64_t>(table, "BitwiseXor", 1);
  table.Add("LogicalAnd", DType::kBool, DType::kBool, 1, BinaryVectors<And, uint8_t, uint8_t>);
  table.Add("LogicalOr", DType::kBool, DType::kBool, 1, BinaryVectors<Or, uint8_t, uint8_t>);
  AddGradients(table);
}

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {

HWY_EXPORT(AddLoops);

void AddVectorBinaryLoops(LoopTable& table) { HWY_DYNAMIC_DISPATCH(AddLoops)(table); }

}  // namespace partita
#endif
