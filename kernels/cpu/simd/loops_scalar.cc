// Elementwise loops that take one element at a time: the rarer dtypes, and the
// functions that have no vector form.

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <string>
#include <type_traits>

#include "kernels/cpu/simd/scalar_loops.h"

namespace partita {
namespace {

// The integer types other than int32 and int64. Only those two have vector loops.
using RareSigned = TypeList<int8_t, int16_t>;
using RareIntegers = RareSigned::With<uint8_t, uint16_t, uint32_t, uint64_t>;
using ComplexTypes = TypeList<Complex64, Complex128>;

constexpr int64_t kCheap = 4;
constexpr int64_t kDivision = 24;
constexpr int64_t kLibraryCall = 100;

struct NonzeroDivisor {
  template <typename T>
  static absl::Status Check(const void* data, int64_t count) {
    const auto* divisors = static_cast<const T*>(data);
    for (int64_t i = 0; i < count; ++i) {
      if (divisors[i] == 0) return InvalidArgument("integer division by zero");
    }
    return absl::OkStatus();
  }
};

struct NonnegativeExponent {
  template <typename T>
  static absl::Status Check(const void* data, int64_t count) {
    const auto* exponents = static_cast<const T*>(data);
    for (int64_t i = 0; i < count; ++i) {
      if (exponents[i] >= 0) continue;
      return InvalidArgument("an integer cannot be raised to the negative power ",
                             int64_t{exponents[i]});
    }
    return absl::OkStatus();
  }
};

template <typename T>
bool IsNegative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

// The processor traps on a divisor of zero, and on the lowest value divided by -1.
template <typename T>
bool MayTrap(T divisor) {
  return divisor == 0 || (std::is_signed_v<T> && divisor == T(-1));
}

template <typename T>
T Quotient(T a, T b) {
  return MayTrap(b) ? T(a * b) : T(a / b);
}

template <typename T>
T Remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(a, b);
  } else {
    return MayTrap(b) ? T(0) : T(a % b);
  }
}

// Whether rounding a quotient down differs from rounding it towards zero.
template <typename T>
bool RoundsDown(T remainder, T divisor) {
  return remainder != 0 && IsNegative(remainder) != IsNegative(divisor);
}

template <typename T>
T FloorRemainder(T a, T b) {
  const T remainder = Remainder(a, b);
  return RoundsDown(remainder, b) ? T(remainder + b) : remainder;
}

template <typename T>
T IntegerPower(T base, T exponent) {
  T power = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 != 0) power *= base;
    base *= base;
  }
  return power;
}

template <typename T>
int ShiftCount(T count) {
  return static_cast<int>(std::clamp<T>(count, 0, 8 * sizeof(T) - 1));
}

// These keep the digits that exp(z) - 1 and log(1 + z) lose near zero.
template <typename T>
T ComplexExpm1(T z) {
  const auto half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          std::exp(z.real()) * std::sin(z.imag())};
}

template <typename T>
T ComplexLog1p(T z) {
  if (!(std::norm(z) < 0.25)) return std::log(T(1) + z);
  return {std::log1p(2 * z.real() + std::norm(z)) / 2, std::atan2(z.imag(), 1 + z.real())};
}

void AddRingLoops(LoopTable& table) {
  const Loops<RareIntegers::With<Complex64, Complex128>> numbers(table, kCheap);
  numbers.Binary("Add", []<typename T>(T a, T b) -> T { return a + b; });
  numbers.Binary("Sub", []<typename T>(T a, T b) -> T { return a - b; });
  numbers.Binary("Mul", []<typename T>(T a, T b) -> T { return a * b; });
  numbers.Unary("Square", []<typename T>(T x) -> T { return x * x; });
  const Loops<RareSigned::With<Complex64, Complex128>> signed_numbers(table, kCheap);
  signed_numbers.Unary("Neg", []<typename T>(T x) -> T { return -x; });

  const Loops<TypeList<std::string>> strings(table, kLibraryCall);
  strings.Binary("Add", [](const std::string& a, const std::string& b) { return a + b; });
}

void AddComparisonLoops(LoopTable& table) {
  const Loops<RareIntegers::With<Complex64, Complex128, bool, std::string>> any(table, kCheap);
  any.Binary("Equal", [](const auto& a, const auto& b) { return a == b; });
  any.Binary("NotEqual", [](const auto& a, const auto& b) { return a != b; });

  const Loops<RareIntegers> integers(table, kCheap);
  integers.Binary("Less", [](auto a, auto b) { return a < b; });
  integers.Binary("LessEqual", [](auto a, auto b) { return a <= b; });
  integers.Binary("Greater", [](auto a, auto b) { return a > b; });
  integers.Binary("GreaterEqual", [](auto a, auto b) { return a >= b; });
  integers.Binary("Maximum", [](auto a, auto b) { return a > b ? a : b; });
  integers.Binary("Minimum", [](auto a, auto b) { return a < b ? a : b; });

  const Loops<FloatOrComplexTypes> inexact(table, kCheap);
  inexact.Test("ApproximateEqual",
               [](auto a, auto b, float tolerance) { return std::abs(a - b) <= tolerance; });
}

void AddIntegerLoops(LoopTable& table) {
  const Loops<SignedTypes> all_signed(table, kCheap);
  all_signed.Unary("Sign", []<typename T>(T x) -> T { return (x > 0) - (x < 0); });
  all_signed.Unary("Round", [](auto x) { return x; });
  const Loops<RareSigned> rare_signed(table, kCheap);
  rare_signed.Unary("Abs", []<typename T>(T x) -> T { return x < 0 ? -x : x; });

  const Loops<RareIntegers> rare(table, kCheap);
  rare.Binary("BitwiseAnd", []<typename T>(T a, T b) -> T { return a & b; });
  rare.Binary("BitwiseOr", []<typename T>(T a, T b) -> T { return a | b; });
  rare.Binary("BitwiseXor", []<typename T>(T a, T b) -> T { return a ^ b; });

  const Loops<IntegerTypes> all(table, kCheap);
  all.Unary("Invert", []<typename T>(T x) -> T { return ~x; });
  all.Unary("PopulationCount", []<typename T>(T x) -> uint8_t {
    return std::popcount(static_cast<std::make_unsigned_t<T>>(x));
  });
  all.Binary("LeftShift", []<typename T>(T a, T b) -> T { return a << ShiftCount(b); });
  all.Binary("RightShift", []<typename T>(T a, T b) -> T { return a >> ShiftCount(b); });
  all.Unary("Relu", []<typename T>(T x) -> T { return x > 0 ? x : 0; });
  all.Unary("Relu6", []<typename T>(T x) -> T { return std::clamp<T>(x, 0, 6); });
  all.Binary("ReluGrad", []<typename T>(T dy, T x) -> T { return x > 0 ? dy : 0; });
  all.Binary("Relu6Grad", []<typename T>(T dy, T x) -> T { return x > 0 && x < 6 ? dy : 0; });
}

void AddIntegerDivisionLoops(LoopTable& table) {
  const Loops<IntegerTypes> all(table, kDivision);
  for (const char* op : {"Div", "TruncateDiv"}) {
    all.Checked(op, NonzeroDivisor(), [](auto a, auto b) { return Quotient(a, b); });
  }
  all.Checked("FloorDiv", NonzeroDivisor(), []<typename T>(T a, T b) -> T {
    return Quotient(a, b) - (RoundsDown(Remainder(a, b), b) ? 1 : 0);
  });
  all.Checked("Mod", NonzeroDivisor(), [](auto a, auto b) { return Remainder(a, b); });
  all.Checked("FloorMod", NonzeroDivisor(), [](auto a, auto b) { return FloorRemainder(a, b); });
  const Loops<SignedTypes> all_signed(table, kDivision);
  all_signed.Checked("Pow", NonnegativeExponent(),
                     [](auto a, auto b) { return IntegerPower(a, b); });
}

void AddLibraryLoops(LoopTable& table) {
  const Loops<FloatOrComplexTypes> inexact(table, kLibraryCall);
  inexact.Unary("Tan", [](auto x) { return std::tan(x); });
  inexact.Unary("Asin", [](auto x) { return std::asin(x); });
  inexact.Unary("Acos", [](auto x) { return std::acos(x); });
  inexact.Unary("Atan", [](auto x) { return std::atan(x); });
  inexact.Unary("Sinh", [](auto x) { return std::sinh(x); });
  inexact.Unary("Cosh", [](auto x) { return std::cosh(x); });
  inexact.Unary("Asinh", [](auto x) { return std::asinh(x); });
  inexact.Unary("Acosh", [](auto x) { return std::acosh(x); });
  inexact.Unary("Atanh", [](auto x) { return std::atanh(x); });

  const Loops<FloatTypes> floats(table, kLibraryCall);
  floats.Binary("Atan2", [](auto y, auto x) { return std::atan2(y, x); });
  floats.Binary("NextAfter", [](auto from, auto towards) { return std::nextafter(from, towards); });
  floats.Binary("Mod", [](auto a, auto b) { return Remainder(a, b); });
  floats.Binary("FloorMod", [](auto a, auto b) { return FloorRemainder(a, b); });

  const Loops<TypeList<double>> doubles(table, kLibraryCall);
  doubles.Unary("Erf", [](double x) { return std::erf(x); });
  doubles.Unary("Erfc", [](double x) { return std::erfc(x); });
}

void AddComplexPartLoops(LoopTable& table) {
  const Loops<FloatTypes> floats(table, kCheap);
  floats.Binary("Complex", [](auto real, auto imag) { return std::complex(real, imag); });

  const Loops<ComplexTypes> cheap(table, kCheap);
  cheap.Unary("Real", [](auto z) { return z.real(); });
  cheap.Unary("Imag", [](auto z) { return z.imag(); });
  cheap.Unary("Conj", [](auto z) { return std::conj(z); });
  const Loops<ComplexTypes> costly(table, kLibraryCall);
  costly.Unary("ComplexAbs", [](auto z) { return std::abs(z); });
  costly.Unary("Angle", [](auto z) { return std::arg(z); });
  costly.Unary("Sign", []<typename T>(T z) { return z == T(0) ? T(0) : z / std::abs(z); });
}

void AddComplexMathLoops(LoopTable& table) {
  const Loops<ComplexTypes> loops(table, kLibraryCall);
  loops.Unary("Sqrt", [](auto z) { return std::sqrt(z); });
  loops.Unary("Rsqrt", []<typename T>(T z) { return T(1) / std::sqrt(z); });
  loops.Unary("Reciprocal", []<typename T>(T z) { return T(1) / z; });
  loops.Unary("Exp", [](auto z) { return std::exp(z); });
  loops.Unary("Expm1", [](auto z) { return ComplexExpm1(z); });
  loops.Unary("Log", [](auto z) { return std::log(z); });
  loops.Unary("Log1p", [](auto z) { return ComplexLog1p(z); });
  loops.Unary("Sin", [](auto z) { return std::sin(z); });
  loops.Unary("Cos", [](auto z) { return std::cos(z); });
  loops.Unary("Tanh", [](auto z) { return std::tanh(z); });
  loops.Unary("Sigmoid", []<typename T>(T z) { return T(1) / (T(1) + std::exp(-z)); });

  loops.Binary("Div", [](auto a, auto b) { return a / b; });
  loops.Binary("Pow", []<typename T>(T a, T b) { return b == T(0) ? T(1) : std::pow(a, b); });
  loops.Binary("SquaredDifference", []<typename T>(T a, T b) { return T(std::norm(a - b)); });
  loops.Binary("DivNoNan", []<typename T>(T a, T b) { return b == T(0) ? T(0) : a / b; });
  loops.Binary("MulNoNan", []<typename T>(T a, T b) { return b == T(0) ? T(0) : a * b; });
  loops.Binary("Xdivy", []<typename T>(T x, T y) { return x == T(0) ? x : x / y; });
  loops.Binary("Xlogy", []<typename T>(T x, T y) { return x == T(0) ? x : x * std::log(y); });
  loops.Binary("Xlog1py", []<typename T>(T x, T y) { return x == T(0) ? x : x * ComplexLog1p(y); });
}

// TanhGrad and SigmoidGrad leave it to their callers to conjugate `y`.
void AddComplexGradientLoops(LoopTable& table) {
  const Loops<ComplexTypes> loops(table, kDivision);
  loops.Binary("TanhGrad", []<typename T>(T y, T dy) { return dy * (T(1) - y * y); });
  loops.Binary("SigmoidGrad", []<typename T>(T y, T dy) { return dy * y * (T(1) - y); });
  loops.Binary("SqrtGrad",
               []<typename T>(T y, T dy) { return dy == T(0) ? dy : T(0.5) * dy / std::conj(y); });
  loops.Binary("RsqrtGrad", []<typename T>(T y, T dy) {
    return dy == T(0) ? dy : T(-0.5) * dy * std::conj(y * y * y);
  });
  loops.Binary("ReciprocalGrad",
               []<typename T>(T y, T dy) { return dy == T(0) ? dy : -dy * std::conj(y * y); });
}

}  // namespace

void AddScalarLoops(LoopTable& table) {
  AddRingLoops(table);
  AddComparisonLoops(table);
  AddIntegerLoops(table);
  AddIntegerDivisionLoops(table);
  AddLibraryLoops(table);
  AddComplexPartLoops(table);
  AddComplexMathLoops(table);
  AddComplexGradientLoops(table);
}

}  // namespace partita
