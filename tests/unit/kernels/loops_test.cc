// The vector loops, on every instruction set that this machine can run.

#include "kernels/cpu/simd/loops.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <vector>

#include "kernels/cpu/simd/simd_targets.h"
// This must follow simd_targets.h.
#include "hwy/targets.h"
#include "kernels/cpu/simd/loop_table.h"
#include "kernels/cpu/simd/reduce_loops.h"
#include "kernels/cpu/simd/softmax_rows.h"
#include "tests/support/checks.h"

namespace partita::testing {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

class EachTarget : public ::testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(Loops, EachTarget,
                         ::testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& info) { return hwy::TargetName(info.param); });

template <typename T>
std::vector<T> SpecialValues() {
  std::vector<T> values = {T(kNan)};
  for (const double x : {0.0, 0.5, 1.0, 2.5, 6.0, 88.5, 709.5, 1e30, kInf}) {
    values.insert(values.end(), {T(x), T(-x)});
  }
  return values;
}

// Within a few units in the last place. Results too small to be normal may be zero.
template <typename T>
bool IsClose(T got, double exact) {
  const T want = static_cast<T>(exact);
  if (!std::isfinite(want)) return got == want || (std::isnan(got) && std::isnan(want));
  using Limits = std::numeric_limits<T>;
  return std::abs(got - exact) <= 6 * Limits::epsilon() * std::abs(exact) + Limits::min();
}

template <typename T>
void CheckUnary(const LoopRow& row, double (*exact)(double)) {
  std::vector<T> x = SpecialValues<T>();
  for (int step = -2000; step < 2000; ++step) {
    const T magnitude = std::pow(1.01, step);
    x.insert(x.end(), {magnitude, -magnitude});
  }
  std::vector<T> y(x.size());
  row.unary(x.data(), y.data(), std::ssize(x), 0);
  for (size_t i = 0; i < x.size(); ++i) {
    // Near their zeros, sine and cosine are accurate only in absolute terms.
    const bool is_periodic = (row.op == "Sin" || row.op == "Cos") && std::abs(x[i]) > 1;
    const double shift = is_periodic ? 2 : 0;
    ASSERT_TRUE(IsClose<T>(y[i] + shift, exact(x[i]) + shift))
        << row.op << "(" << x[i] << ") = " << y[i] << " in " << DTypeName(row.dtype);
  }
}

TEST_P(EachTarget, UnaryFunctionsMatchTheCLibrary) {
  const std::map<std::string_view, double (*)(double)> exact = {
      {"Exp", ::exp},
      {"Expm1", ::expm1},
      {"Log", ::log},
      {"Log1p", ::log1p},
      {"Sin", ::sin},
      {"Cos", ::cos},
      {"Tanh", ::tanh},
      {"Erf", ::erf},
      {"Erfc", ::erfc},
      {"Floor", ::floor},
      {"Ceil", ::ceil},
      {"Round", ::rint},
      {"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"Elu", [](double x) { return x < 0 ? std::expm1(x) : x; }},
      {"Relu6", [](double x) { return std::clamp(x, 0.0, 6.0); }},
      {"Softplus", [](double x) { return x > 50 ? x : std::log1p(std::exp(x)); }}};
  LoopTable table;
  AddVectorUnaryLoops(table);
  for (const auto& [op, function] : exact) {
    EXPECT_GT(std::ranges::count(table.rows(), op, &LoopRow::op), 0) << op;
    for (const LoopRow& row : table.rows()) {
      if (row.op == op)
        (row.dtype == DType::kFloat32 ? CheckUnary<float> : CheckUnary<double>)(row, function);
    }
  }
}

// Every pair of special values, as a column against a row.
template <typename Out>
void CheckBinary(std::string_view op, double (*exact)(double, double)) {
  LoopTable table;
  AddVectorBinaryLoops(table);
  const auto row = std::ranges::find_if(table.rows(), [op](const LoopRow& candidate) {
    return candidate.op == op && candidate.dtype == DType::kFloat32;
  });
  const std::vector<float> x = SpecialValues<float>();
  const int64_t count = std::ssize(x);
  std::vector<Out> out(count * count);
  row->binary({.a = {.data = x.data(), .row_stride = 1, .repeats = true},
               .b = {.data = x.data()},
               .out = out.data(),
               .rows = count,
               .cols = count},
              0);
  for (int64_t i = 0; i < count * count; ++i) {
    ASSERT_TRUE(IsClose<float>(out[i], exact(x[i / count], x[i % count])))
        << op << "(" << x[i / count] << ", " << x[i % count] << ") = " << +out[i];
  }
}

TEST_P(EachTarget, BinaryFunctionsHandleSpecialValues) {
  CheckBinary<float>("Sub", [](double a, double b) { return a - b; });
  CheckBinary<float>("Maximum", [](double a, double b) { return a > b || std::isnan(a) ? a : b; });
  CheckBinary<float>("Xlogy", [](double a, double b) { return a == 0 ? 0 : a * std::log(b); });
  CheckBinary<uint8_t>("NotEqual", [](double a, double b) -> double { return a != b; });
  CheckBinary<uint8_t>("GreaterEqual", [](double a, double b) -> double { return a >= b; });
}

TEST_P(EachTarget, ReductionsSeeEveryElement) {
  const ReduceLoops max = ReduceLoops::Find(Reducer::kMax, DType::kFloat32).value();
  constexpr int kRows = 70;
  constexpr int kCols = 83;
  for (const float odd_one : {-1.0F, static_cast<float>(kNan)}) {
    for (int i = 0; i < kCols; ++i) {
      std::vector<float> matrix(kRows * kCols, -2);
      matrix[i % kRows * kCols + i] = odd_one;
      std::vector<float> out(kCols);
      max.each_row(matrix.data(), kRows, kCols, kCols, out.data());
      ASSERT_TRUE(IsClose(out[i % kRows], odd_one)) << i;
      max.each_column(matrix.data(), kRows, kCols, kCols, out.data());
      ASSERT_TRUE(IsClose(out[i], odd_one)) << i;
      ASSERT_EQ(std::ranges::count(out, -2.0F), kCols - 1);
    }
  }
}

TEST_P(EachTarget, SoftmaxWorksInPlaceAtEveryLength) {
  for (int cols = 1; cols < 70; ++cols) {
    std::vector<float> row(cols, 1000);
    row.push_back(7);
    SoftmaxRows<float>::Find().softmax(row.data(), row.data(), 1, cols);
    for (int i = 0; i < cols; ++i) ASSERT_TRUE(IsClose(row[i], 1.0 / cols)) << cols;
    EXPECT_EQ(row.back(), 7);
  }
}

TEST(BinaryLoopTest, ApplyWritesNothingIfADivisorIsZero) {
  const BinaryLoop divide = BinaryLoop::Find("Div", DType::kInt32).value();
  std::vector<int32_t> a = {7, std::numeric_limits<int32_t>::min(), 9};
  const std::vector<int32_t> b = {2, -1, 0};
  EXPECT_TRUE(Fails(divide.Apply(a.data(), b.data(), a.data(), 3),
                    absl::StatusCode::kInvalidArgument, "zero"));
  EXPECT_EQ(a[0], 7);
  EXPECT_TRUE(IsOk(divide.Apply(a.data(), b.data(), a.data(), 2)));
  EXPECT_EQ(a, (std::vector<int32_t>{3, std::numeric_limits<int32_t>::min(), 9}));
}

}  // namespace
}  // namespace partita::testing
