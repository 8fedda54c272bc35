#include <numbers>

#include "graph/autodiff/rules.h"

namespace partita::autodiff {
namespace {

using namespace formula;  // NOLINT(google-build-using-namespace)

Expr Square(Expr x) { return Op("Square", {x}); }
Expr Inverse(Expr x) { return Op("Reciprocal", {x}); }
Expr InverseRoot(Expr x) { return Op("Rsqrt", {x}); }
Expr IsPositive(Expr x) { return Op("Greater", {x, Scalar(x, 0)}); }
Expr Where(Expr condition, Expr x) { return Select(condition, x, Scalar(x, 0)); }
Expr Unless(Expr condition, Expr x) { return Select(condition, Scalar(x, 0), x); }
Expr ErfDerivative(Expr x) { return 2 * std::numbers::inv_sqrtpi * Op("Exp", {-Square(x)}); }

GradientRule FromDerivative(Expr (*slope)(Expr x, Expr y)) {
  return
      [slope](const GradContext& ctx) { return Exprs{ctx.dy() * Conj(slope(ctx.x(), ctx.y()))}; };
}

void AddUnaryRules(GradientRegistry& rules) {
  const auto add = [&](std::string_view op, Expr (*slope)(Expr x, Expr y)) {
    rules.Add(op, FromDerivative(slope));
  };
  add("Abs", [](Expr x, Expr) { return Op("Sign", {x}); });
  add("Square", [](Expr x, Expr) { return 2 * x; });
  add("Exp", [](Expr, Expr y) { return y; });
  add("Expm1", [](Expr x, Expr) { return Op("Exp", {x}); });
  add("Log", [](Expr x, Expr) { return Inverse(x); });
  add("Log1p", [](Expr x, Expr) { return Inverse(x + 1); });
  add("Sin", [](Expr x, Expr) { return Op("Cos", {x}); });
  add("Cos", [](Expr x, Expr) { return -Op("Sin", {x}); });
  add("Tan", [](Expr, Expr y) { return Square(y) + 1; });
  add("Sinh", [](Expr x, Expr) { return Op("Cosh", {x}); });
  add("Cosh", [](Expr x, Expr) { return Op("Sinh", {x}); });
  add("Asin", [](Expr x, Expr) { return InverseRoot(1 - Square(x)); });
  add("Acos", [](Expr x, Expr) { return -InverseRoot(1 - Square(x)); });
  add("Atan", [](Expr x, Expr) { return Inverse(Square(x) + 1); });
  add("Asinh", [](Expr, Expr y) { return Inverse(Op("Cosh", {y})); });
  add("Acosh", [](Expr, Expr y) { return Inverse(Op("Sinh", {y})); });
  add("Atanh", [](Expr x, Expr) { return Inverse(1 - Square(x)); });
  add("Erf", [](Expr x, Expr) { return ErfDerivative(x); });
  add("Erfc", [](Expr x, Expr) { return -ErfDerivative(x); });
  add("Erfinv", [](Expr, Expr y) { return Inverse(ErfDerivative(y)); });
  add("Lgamma", [](Expr x, Expr) { return Op("Digamma", {x}); });
  add("Digamma", [](Expr x, Expr) { return Op("Polygamma", {Scalar(x, 1), x}); });
  add("Softplus", [](Expr x, Expr) { return Op("Sigmoid", {x}); });
  add("Softsign", [](Expr x, Expr) { return Inverse(Square(Op("Abs", {x}) + 1)); });
  rules.Add("Neg", [](const GradContext& ctx) { return Exprs{-ctx.dy()}; });
  rules.Add("CheckNumerics", [](const GradContext& ctx) {
    return Exprs{ctx.WithSameAttrs("CheckNumerics", {ctx.dy()})};
  });
  rules.Add("Cast", [](const GradContext& ctx) { return Exprs{Cast(ctx.dy(), ctx.x().dtype())}; });
  rules.AddConstant({"Floor", "Ceil", "Round", "Rint", "Sign", "FloorDiv", "TruncateDiv"});
}

// For an op with a fused gradient op G(y, dy) = dy * f(y), such as TanhGrad. `derivative` is f',
// for the gradient of G itself. `conjugates` says that G takes the conjugate of y by itself.
void AddFusedByOutput(GradientRegistry& rules, const std::string& op, bool conjugates,
                      Expr (*derivative)(Expr y)) {
  const std::string fused = op + "Grad";
  rules.Add(op, [=](const GradContext& ctx) {
    return Exprs{Op(fused, {conjugates ? ctx.y() : Conj(ctx.y()), ctx.dy()})};
  });
  rules.Add(fused, [=](const GradContext& ctx) {
    const Expr of_y = conjugates ? Conj(ctx.dy() * derivative(ctx.x(0))) * ctx.x(1)
                                 : ctx.dy() * Conj(derivative(ctx.x(0)) * ctx.x(1));
    return Exprs{of_y, Op(fused, {Conj(ctx.x(0)), ctx.dy()})};
  });
}

// For an activation with a fused gradient op G(dy, v), where v is the activation's input or output.
// G is piecewise constant in v unless `is_exponential`, in which case it is linear in a negative v.
void AddActivation(GradientRegistry& rules, const std::string& op, bool takes_output,
                   bool is_exponential) {
  const std::string fused = op + "Grad";
  rules.Add(op, [=](const GradContext& ctx) {
    return Exprs{ctx.WithSameAttrs(fused, {ctx.dy(), takes_output ? ctx.y() : ctx.x()})};
  });
  rules.Add(fused, [=](const GradContext& ctx) {
    const Expr is_negative = Op("Less", {ctx.x(1), Scalar(ctx.x(1), 0)});
    return Exprs{ctx.WithSameAttrs(fused, {ctx.dy(), ctx.x(1)}),
                 is_exponential ? Where(is_negative, ctx.dy() * ctx.x(0)) : Expr()};
  });
}

void AddFusedRules(GradientRegistry& rules) {
  AddFusedByOutput(rules, "Tanh", /*conjugates=*/false, [](Expr y) { return -2 * y; });
  AddFusedByOutput(rules, "Sigmoid", /*conjugates=*/false, [](Expr y) { return 1 - 2 * y; });
  AddFusedByOutput(rules, "Sqrt", /*conjugates=*/true,
                   [](Expr y) { return -0.5 * Inverse(Square(y)); });
  AddFusedByOutput(rules, "Rsqrt", /*conjugates=*/true, [](Expr y) { return -1.5 * Square(y); });
  AddFusedByOutput(rules, "Reciprocal", /*conjugates=*/true, [](Expr y) { return -2 * y; });
  AddFusedByOutput(rules, "Inv", /*conjugates=*/true, [](Expr y) { return -2 * y; });
  AddActivation(rules, "Relu", /*takes_output=*/true, /*is_exponential=*/false);
  AddActivation(rules, "Relu6", /*takes_output=*/true, /*is_exponential=*/false);
  AddActivation(rules, "LeakyRelu", /*takes_output=*/false, /*is_exponential=*/false);
  AddActivation(rules, "Elu", /*takes_output=*/true, /*is_exponential=*/true);
  AddActivation(rules, "Selu", /*takes_output=*/true, /*is_exponential=*/true);
}

// Wraps a rule that returns gradients in the output's shape, and sums each to its input's shape.
GradientRule Broadcasting(Exprs (*rule)(const GradContext&)) {
  return [rule](const GradContext& ctx) {
    Exprs gradients = rule(ctx);
    for (int i = 0; i < std::ssize(gradients); ++i) {
      if (gradients[i]) gradients[i] = SumTo(gradients[i], ctx.x(i));
    }
    return gradients;
  };
}

Exprs Multiply(const GradContext& ctx) {
  return {ctx.dy() * Conj(ctx.x(1)), ctx.dy() * Conj(ctx.x(0))};
}

Exprs Divide(const GradContext& ctx) {
  const Expr share = ctx.dy() / Conj(ctx.x(1));
  return {share, -share * Conj(ctx.y())};
}

Exprs DivideNoNan(const GradContext& ctx) {
  const Expr share = Op("DivNoNan", {ctx.dy(), Conj(ctx.x(1))});
  return {share, -share * Conj(ctx.y())};
}

Exprs Power(const GradContext& ctx) {
  const Expr base = ctx.x(0);
  const Expr exponent = ctx.x(1);
  const Expr has_log = kComplexTypes.contains(base.dtype())
                           ? Op("NotEqual", {base, Scalar(base, 0)})
                           : IsPositive(base);
  const Expr log = Op("Log", {Select(has_log, base, Scalar(base, 1))});
  return {ctx.dy() * Conj(exponent * Op("Pow", {base, exponent + -1})),
          ctx.dy() * Conj(ctx.y() * log)};
}

// On a tie, the first input gets the gradient.
Exprs Choice(const GradContext& ctx, std::string_view first_wins) {
  const Expr is_first = Op(first_wins, {ctx.x(0), ctx.x(1)});
  return {Where(is_first, ctx.dy()), Unless(is_first, ctx.dy())};
}

Exprs SquaredDifference(const GradContext& ctx) {
  const Expr gradient = 2 * ctx.dy() * (ctx.x(0) - ctx.x(1));
  return {gradient, -gradient};
}

Exprs Angle(const GradContext& ctx) {
  const Expr scale = ctx.dy() / (Square(ctx.x(0)) + Square(ctx.x(1)));
  return {scale * ctx.x(1), -scale * ctx.x(0)};
}

// For x * log(y + shift), which is defined as zero wherever x is zero.
Exprs TimesLog(const GradContext& ctx, double shift) {
  const Expr is_live = Cast(Op("NotEqual", {ctx.x(0), Scalar(ctx.x(0), 0)}), ctx.x(0).dtype());
  return {ctx.dy() * Conj(Op(ctx.node().def().name, {is_live, ctx.x(1)})),
          ctx.dy() * Conj(Op("Xdivy", {ctx.x(0), ctx.x(1) + shift}))};
}

Exprs Clip(const GradContext& ctx) {
  if (kComplexTypes.contains(ctx.x().dtype())) {
    ctx.builder().Fail(Unimplemented("it has no gradient for complex values"));
    return {};
  }
  // Where the bounds cross, the lower bound wins.
  const Expr is_low = Op("Less", {Op("Minimum", {ctx.x(0), ctx.x(2)}), ctx.x(1)});
  const Expr is_high = Op("Greater", {ctx.x(0), ctx.x(2)});
  const Expr rest = Unless(is_low, ctx.dy());
  return {Unless(is_high, rest), Where(is_low, ctx.dy()), Where(is_high, rest)};
}

void AddBinaryRules(GradientRegistry& rules) {
  const auto add = [&](std::initializer_list<std::string_view> ops,
                       Exprs (*rule)(const GradContext&)) { rules.Add(ops, Broadcasting(rule)); };
  add({"Add", "AddV2"}, [](const GradContext& ctx) { return Exprs{ctx.dy(), ctx.dy()}; });
  add({"Sub"}, [](const GradContext& ctx) { return Exprs{ctx.dy(), -ctx.dy()}; });
  add({"Mul"}, Multiply);
  add({"MulNoNan"}, [](const GradContext& ctx) {
    return Exprs{Op("MulNoNan", {ctx.dy(), Conj(ctx.x(1))}),
                 Op("MulNoNan", {Conj(ctx.x(0)), ctx.dy()})};
  });
  add({"Div", "RealDiv"}, Divide);
  add({"DivNoNan"}, DivideNoNan);
  add({"FloorMod"}, [](const GradContext& ctx) {
    return Exprs{ctx.dy(), -ctx.dy() * Op("FloorDiv", {ctx.x(0), ctx.x(1)})};
  });
  add({"Pow"}, Power);
  add({"Maximum"}, [](const GradContext& ctx) { return Choice(ctx, "GreaterEqual"); });
  add({"Minimum"}, [](const GradContext& ctx) { return Choice(ctx, "LessEqual"); });
  add({"SquaredDifference"}, SquaredDifference);
  add({"Atan2"}, Angle);
  add({"Xlogy"}, [](const GradContext& ctx) { return TimesLog(ctx, 0); });
  add({"Xlog1py"}, [](const GradContext& ctx) { return TimesLog(ctx, 1); });
  add({"Xdivy"}, [](const GradContext& ctx) {
    const Expr is_live = Cast(Op("NotEqual", {ctx.x(0), Scalar(ctx.x(0), 0)}), ctx.x(0).dtype());
    return Exprs{ctx.dy() * Conj(Op("Xdivy", {is_live, ctx.x(1)})),
                 -ctx.dy() * Conj(Op("Xdivy", {ctx.x(0), Square(ctx.x(1))}))};
  });
  add({"ClipByValue"}, Clip);
  add({"SelectV2"}, [](const GradContext& ctx) {
    return Exprs{{}, Where(ctx.x(0), ctx.dy()), Unless(ctx.x(0), ctx.dy())};
  });
  rules.Add("Select", [](const GradContext& ctx) {
    const Expr zeros = Zeros(ctx.dy(), ctx.dy().dtype());
    return Exprs{
        {}, Op("Select", {ctx.x(0), ctx.dy(), zeros}), Op("Select", {ctx.x(0), zeros, ctx.dy()})};
  });
  rules.Add("AddN", [](const GradContext& ctx) { return Exprs(ctx.num_inputs(), ctx.dy()); });
}

void AddComplexRules(GradientRegistry& rules) {
  const auto imaginary = [](Expr real, DType dtype) {
    return Op("Complex", {Scalar(real, 0), real}, {{"Tout", dtype}});
  };
  rules.Add("Conj", [](const GradContext& ctx) { return Exprs{Conj(ctx.dy())}; });
  rules.Add("Real", [](const GradContext& ctx) { return Exprs{Cast(ctx.dy(), ctx.x().dtype())}; });
  rules.Add("Imag",
            [=](const GradContext& ctx) { return Exprs{imaginary(ctx.dy(), ctx.x().dtype())}; });
  rules.Add("Angle", [=](const GradContext& ctx) {
    return Exprs{imaginary(ctx.dy(), ctx.x().dtype()) / Conj(ctx.x())};
  });
  rules.Add("ComplexAbs", [](const GradContext& ctx) {
    return Exprs{Cast(Op("DivNoNan", {ctx.dy(), ctx.y()}), ctx.x().dtype()) * ctx.x()};
  });
  rules.Add("Complex", Broadcasting([](const GradContext& ctx) {
              const DType part = ctx.x().dtype();
              return Exprs{Op("Real", {ctx.dy()}, {{"Tout", part}}),
                           Op("Imag", {ctx.dy()}, {{"Tout", part}})};
            }));
}

}  // namespace

void AddElementwiseRules(GradientRegistry& rules) {
  AddUnaryRules(rules);
  AddFusedRules(rules);
  AddBinaryRules(rules);
  AddComplexRules(rules);
}

}  // namespace partita::autodiff
