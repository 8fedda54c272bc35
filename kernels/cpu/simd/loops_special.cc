// Elementwise loops of special functions, all computed in double. Each gives NaN
// outside its domain, and takes a bounded time for any argument.

#include "kernels/cpu/simd/loops_special.h"

#include <cmath>
#include <complex>
#include <limits>
#include <numbers>

#include "kernels/cpu/simd/scalar_loops.h"
#include "unsupported/Eigen/SpecialFunctions"

namespace partita {
namespace {

namespace eigen = Eigen::numext;

constexpr double kPi = std::numbers::pi;

double Digamma(double x) {
  double result = 0;
  if (x <= 0) {
    if (x == std::floor(x)) return NAN;
    // The reflection formula. The tangent's argument is reduced exactly.
    result = -kPi / std::tan(kPi * (x - std::round(x)));
    x = 1 - x;
  }
  // Steps up to where the asymptotic series is exact to double precision.
  while (x < 16) {
    result -= 1 / x;
    x += 1;
  }
  double series = 0;
  for (const double term :
       {-691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12}) {
    series = (series + term) / (x * x);
  }
  return result + std::log(x) - 0.5 / x - series;
}

// For a negative q, Eigen adds terms one by one, however many there are. Their sum is also the
// difference of two zeta functions of positive arguments, which is quick.
double Zeta(double x, double q) {
  constexpr double kFewTerms = 64;
  const double fraction = q - std::floor(q);
  const bool has_many_terms = q < -kFewTerms && fraction > 0 && x > 1 && x == std::floor(x);
  if (!has_many_terms) return eigen::zeta(x, q);
  const double negatives = eigen::zeta(x, 1 - fraction) - eigen::zeta(x, 1 - q);
  return eigen::zeta(x, fraction) + std::pow(-1.0, x) * negatives;
}

double Polygamma(double order, double x) {
  if (order < 0 || order != std::floor(order)) return NAN;
  if (order == 0) return Digamma(x);
  return std::pow(-1.0, order + 1) * std::exp(LogGamma(order + 1)) * Zeta(order + 1, x);
}

double Erfinv(double x) {
  const double y = eigen::ndtri((1 + x) / 2) / std::numbers::sqrt2;
  if (std::abs(x) > 0.5) return y;
  // A step of Newton's method brings back the digits that 1 + x lost.
  return y - (std::erf(y) - x) * std::exp(y * y) / (2 * std::numbers::inv_sqrtpi);
}

// The sum over n >= 1 of p(n) / divisor(n), where p(n) = ratio(n) * p(n - 1) and
// p(0) = 1. It stops when terms no longer matter, or after `most_terms`.
template <typename Ratio, typename Divisor>
auto Series(Ratio ratio, Divisor divisor, int most_terms = 200) {
  decltype(ratio(1.0)) product = 1;
  decltype(product) sum = 0;
  for (int n = 1; n <= most_terms; ++n) {
    product *= ratio(static_cast<double>(n));
    const auto before = sum;
    sum += product / divisor(static_cast<double>(n));
    if (sum == before) break;
  }
  return sum;
}

constexpr auto kOne = [](double /*n*/) { return 1.0; };
constexpr auto kOdd = [](double n) { return 2 * n + 1; };

// For arguments at least this large, this many terms of the asymptotic series below keep shrinking,
// and end up smaller than double precision.
constexpr int kAsymptotic = 42;

// The integral from 0 to x of exp(t² - x²).
double Dawson(double x) {
  const double square = x * x;
  if (square < kAsymptotic)
    return x * std::exp(-square) * (1 + Series([=](double n) { return square / n; }, kOdd));
  return (1 + Series([=](double n) { return (n - 0.5) / square; }, kOne, kAsymptotic)) / (2 * x);
}

// The integral up to x of exp(t) / t.
double ExponentialIntegral(double x) {
  if (x < kAsymptotic) {
    return std::numbers::egamma + std::log(x) +
           Series([=](double n) { return x / n; }, [](double n) { return n; });
  }
  if (std::isinf(x)) return x;
  return std::exp(x) / x * (1 + Series([=](double n) { return n / x; }, kOne, kAsymptotic));
}

// The integral from 0 to x of exp(iπt² / 2).
Complex128 Fresnel(double x) {
  const Complex128 phase(0, kPi / 2 * x * x);
  if (std::abs(x) < 2) return x * (1.0 + Series([=](double n) { return phase / n; }, kOdd));
  const Complex128 limit = std::copysign(0.5, x) * Complex128(1, 1);
  if (std::abs(x) > 1 / std::numeric_limits<double>::epsilon()) return limit;
  // It is limit * (1 - erfc(z)), and erfc has a continued fraction.
  constexpr int kDepth = 64;
  const Complex128 z = std::abs(x) / (2 * std::numbers::inv_sqrtpi) * Complex128(1, -1);
  Complex128 fraction = z;
  for (int n = kDepth; n > 0; --n)
    fraction = z + n / 2.0 * std::conj(fraction) / std::norm(fraction);
  return limit * (1.0 - std::exp(phase) * std::numbers::inv_sqrtpi / fraction);
}

double FresnelCos(double x) { return Fresnel(x).real(); }
double FresnelSin(double x) { return Fresnel(x).imag(); }

// The dilogarithm of 1 - x. Two identities bring x near one.
double Spence(double x) {
  const auto dilogarithm = [](double y) {
    return Series([=](double /*n*/) { return y; }, [](double n) { return n * n; });
  };
  if (x > 1.5) return -Spence(1 / x) - std::log(x) * std::log(x) / 2;
  if (x >= 0.5) return dilogarithm(1 - x);
  if (x == 0) return kPi * kPi / 6;
  return kPi * kPi / 6 - std::log(x) * std::log1p(-x) - dilogarithm(x);
}

constexpr int64_t kSeriesCost = 400;

template <auto kFunction>
void AddUnary(LoopTable& table, std::string_view op) {
  Loops<FloatTypes>(table, kSeriesCost).Unary(op, []<typename T>(T x) -> T {
    return kFunction(x);
  });
}

template <auto kFunction>
void AddBinary(LoopTable& table, std::string_view op) {
  Loops<FloatTypes>(table, kSeriesCost).Binary(op, []<typename T>(T a, T b) -> T {
    return kFunction(a, b);
  });
}

}  // namespace

void AddSpecialLoops(LoopTable& table) {
  AddUnary<LogGamma>(table, "Lgamma");
  AddUnary<Digamma>(table, "Digamma");
  AddUnary<Erfinv>(table, "Erfinv");
  AddUnary<eigen::ndtri<double>>(table, "Ndtri");
  AddUnary<Dawson>(table, "Dawsn");
  AddUnary<ExponentialIntegral>(table, "Expint");
  AddUnary<FresnelCos>(table, "FresnelCos");
  AddUnary<FresnelSin>(table, "FresnelSin");
  AddUnary<Spence>(table, "Spence");

  AddUnary<eigen::bessel_i0<double>>(table, "BesselI0");
  AddUnary<eigen::bessel_i1<double>>(table, "BesselI1");
  AddUnary<eigen::bessel_i0e<double>>(table, "BesselI0e");
  AddUnary<eigen::bessel_i1e<double>>(table, "BesselI1e");
  AddUnary<eigen::bessel_j0<double>>(table, "BesselJ0");
  AddUnary<eigen::bessel_j1<double>>(table, "BesselJ1");
  AddUnary<eigen::bessel_k0<double>>(table, "BesselK0");
  AddUnary<eigen::bessel_k1<double>>(table, "BesselK1");
  AddUnary<eigen::bessel_k0e<double>>(table, "BesselK0e");
  AddUnary<eigen::bessel_k1e<double>>(table, "BesselK1e");
  AddUnary<eigen::bessel_y0<double>>(table, "BesselY0");
  AddUnary<eigen::bessel_y1<double>>(table, "BesselY1");

  AddBinary<eigen::igamma<double>>(table, "Igamma");
  AddBinary<eigen::igammac<double>>(table, "Igammac");
  AddBinary<eigen::igamma_der_a<double>>(table, "IgammaGradA");
  AddBinary<Zeta>(table, "Zeta");
  AddBinary<Polygamma>(table, "Polygamma");
  // Unlike the others, this one is computed in the op's own dtype.
  Loops<FloatTypes>(table, kSeriesCost)
      .Binary("RandomGammaGrad", []<typename T>(T alpha, T sample) -> T {
        return eigen::gamma_sample_der_alpha(alpha, sample);
      });
}

double LogGamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

double Betainc(double a, double b, double x) { return eigen::betainc(a, b, x); }

}  // namespace partita
