#include "tests/unit/client/daemon_test.h"

namespace partita::client {
namespace {

using RetracingTest = DaemonTest;

Array Total(const Array& x) { return Sum(x); }

TEST_F(RetracingTest, EachSignatureHasOneTraceAndEachRetraceAReason) {
  const Function f(
      [](const Array& x, int times, const std::string& /*mode*/) { return x * times; });
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(Is(f(Floats({1}), 2, "a"), Floats({2})));
    EXPECT_TRUE(Is(f(Floats({1, 2}), 2, "a"), Floats({2, 4})));
    EXPECT_TRUE(Is(f(Floats({1, 2}), 3, "a"), Floats({3, 6})));
    EXPECT_TRUE(Is(f(Floats({1, 2}), 3, "b"), Floats({3, 6})));
    EXPECT_TRUE(Is(f(Ints({1, 2}), 3, "b"), Tensor::Of<int32_t>({2}, {3, 6})));
  }
  EXPECT_EQ(f.tracing_count(), 5);
  EXPECT_EQ(
      f.retrace_reasons(),
      (std::vector<std::string>{"argument[0] was float32[1] and is float32[2]",
                                "argument[1] was 2 and is 3", R"(argument[2] was "a" and is "b")",
                                "argument[0] was float32[2] and is int32[2]"}));
}

TEST_F(RetracingTest, AnInputSignatureAvoidsIt) {
  const Function f(Total, {.input_signature = {{TensorSpec(DType::kFloat32, {-1})}}});
  EXPECT_TRUE(Is(f(Floats({1})), 1));
  EXPECT_TRUE(Is(f(Floats({1, 2, 3})), 6));
  EXPECT_TRUE(IsInvalid(f(1.0).status(), "is float32[], but the input signature has float32[?]"));
  EXPECT_EQ(f.tracing_count(), 1);
}

TEST_F(RetracingTest, ShapesRelax) {
  const Function f(Total, {.relax_shapes = true});
  for (int rows = 1; rows < 6; ++rows) EXPECT_TRUE(Is(f(Zeros({rows, 2}) + 1), 2 * rows));
  EXPECT_EQ(f.tracing_count(), 2);
  EXPECT_EQ(f.Trace(Zeros({9, 2}))->input_specs()[0].ToString(), "float32[?,2]");
  EXPECT_TRUE(Is(f(Floats({4})), 4));
  EXPECT_TRUE(Is(f(Zeros({1, 1, 3}) + 1), 3));
  EXPECT_EQ(f.tracing_count(), 3);
}

TEST_F(RetracingTest, ItWarnsOnceWhenItIsFrequent) {
  std::vector<std::string> warnings;
  const Function f([](const Array& x, int step) { return x + step; },
                   {.on_warning = [&](const std::string& text) { warnings.push_back(text); }});
  for (int call = 0; call < 40; ++call) EXPECT_TRUE(IsOk(f.Trace(1.0, call / 4).status()));
  EXPECT_TRUE(warnings.empty());
  for (int step = 100; step < 120; ++step) EXPECT_TRUE(IsOk(f.Trace(1.0, step).status()));
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_NE(warnings[0].find("argument[1] was 10"), std::string::npos) << warnings[0];
}

TEST_F(RetracingTest, AFunctionMayCallItselfOnlyToAnEnd) {
  std::optional<Function<std::function<Array(Array, int)>>> power;
  power.emplace(
      [&](const Array& x, int n) { return n == 0 ? Array(1.0) : x * (*power)(x, n - 1); });
  EXPECT_TRUE(Is((*power)(2.0, 3), 8));
  EXPECT_TRUE(IsInvalid((*power)(2.0, -1).status(), "calls itself without end"));
}

}  // namespace
}  // namespace partita::client
