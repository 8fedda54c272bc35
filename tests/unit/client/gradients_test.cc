#include <cmath>

#include "tests/unit/client/daemon_test.h"

namespace partita::client {
namespace {

using GradientsTest = DaemonTest;

TEST_F(GradientsTest, OfArraysAndVariables) {
  const Variable weight(Floats({2, 3}));
  const Variable unused(Floats({1, 1, 1}));
  const Function square([](const Array& y) { return y * y; });
  const Function f([&](const Array& x) {
    return Gradients(square(x * weight), {x, weight, unused}, Floats({1, 10}));
  });
  const std::vector<Array> gradients = f.Call(Floats({1, 2})).value();
  EXPECT_TRUE(Is(gradients[0], Floats({8, 360})));
  EXPECT_TRUE(Is(gradients[1], Floats({4, 240})));
  EXPECT_TRUE(Is(gradients[2], Floats({0, 0, 0})));
}

TEST_F(GradientsTest, ThroughLoopsAndBranchesTwice) {
  const Function derivatives([](const Array& x, const Array& steps) {
    const auto step = [&](const Array& i, const Array& y) {
      return std::tuple(i + 1, Cond(i % 2 == 0, [&] { return y * x; }, [&] { return y * 2; }));
    };
    const Array y = std::get<1>(While([&](const Array& i, const Array& /*y*/) { return i < steps; },
                                      step, std::tuple(Array(0), x)));
    const Array first = Gradients(y, {x})[0];
    return std::tuple(y, first, Gradients(first, {x})[0]);
  });
  // 4x^4
  const auto [value, first, second] = derivatives(0.5, 5);
  EXPECT_TRUE(Is(value, 0.25));
  EXPECT_TRUE(Is(first, 2));
  EXPECT_TRUE(Is(second, 12));
}

TEST_F(GradientsTest, TheForwardPassRunsOnce) {
  const Variable calls(0.0);
  const Function noisy([&](const Array& x) {
    calls.AssignAdd(1);
    return x * RandomNormal({});
  });
  const Array x = Tensor::Scalar(1.0F);
  const auto [value, gradients] = Differentiate([&] { return noisy(x); }, {x});
  EXPECT_TRUE(Is(gradients[0], value.value().value()));
  EXPECT_TRUE(Is(calls, 1));
}

TEST_F(GradientsTest, AFunctionMayCarryItsOwn) {
  const Array scale = Tensor::Scalar(3.0F);
  const FunctionOptions options{
      .gradient = [&](const std::vector<Array>& args, const std::vector<Array>& dys) {
        return std::vector{dys[0] * args[0] * scale};
      }};
  const Function rounded([&](const Array& x) { return Op("Round", {x * scale}); }, options);
  const Function f([&](const Array& x) { return rounded(x) * 10; }, {.name = "f"});
  const Array x = Tensor::Scalar(2.0F);
  EXPECT_TRUE(Is(Differentiate([&] { return f(x); }, {x}).gradients[0], 60));

  // The daemon's own differentiation finds it in the library.
  ASSERT_TRUE(IsOk(f.Trace(x)->Register()));
  v1::DifferentiateRequest request;
  request.set_function("f");
  Ask<v1::DifferentiateResponse>("Differentiate", request);
  EXPECT_TRUE(Is(client().Run("f_gradient", {x, scale, 1.0})->at(1), 60));

  const Variable weight(1.0);
  EXPECT_TRUE(IsInvalid(Function([&](const Array& y) { return y * weight; }, options)(x).status(),
                        "captures a resource"));
}

TEST_F(GradientsTest, WhatHasNoneIsNamed) {
  const Array x = Tensor::Scalar(2.0F);
  EXPECT_TRUE(Fails(Differentiate([&] { return Op("Zeta", {x, x}); }, {x}).value.status(),
                    StatusCode::kUnimplemented, "Zeta has no gradient"));
  EXPECT_TRUE(IsInvalid(
      Differentiate([&] { return ArgMax(Floats({1}) * x, 0); }, {x}).value.status(), "int64"));
  EXPECT_TRUE(
      Fails(Gradients(x, {x})[0].status(), StatusCode::kFailedPrecondition, "Differentiate"));
}

}  // namespace
}  // namespace partita::client
