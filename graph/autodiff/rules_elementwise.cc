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
Expr Bell(Expr x) { return 2 * std::numbers::inv_sqrtpi * Op("Exp", {-Square(x)}); }

Rule WithSlope(Expr (*slope)(Expr x, Expr y)) {
  return [slope](const Site& s) { return Exprs{s.dy() * Conj(slope(s.x(), s.y()))}; };
}

void AddUnaryRules(Rules& rules) {
  const auto add = [&](std::string_view op, Expr (*slope)(Expr x, Expr y)) {
    rules.Add(op, WithSlope(slope));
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
  add("Erf", [](Expr x, Expr) { return Bell(x); });
  add("Erfc", [](Expr x, Expr) { return -Bell(x); });
  add("Erfinv", [](Expr, Expr y) { return Inverse(Bell(y)); });
  add("Lgamma", [](Expr x, Expr) { return Op("Digamma", {x}); });
  add("Digamma", [](Expr x, Expr) { return Op("Polygamma", {Scalar(x, 1), x}); });
  add("Softplus", [](Expr x, Expr) { return Op("Sigmoid", {x}); });
  add("Softsign", [](Expr x, Expr) { return Inverse(Square(Op("Abs", {x}) + 1)); });
  rules.Add("Neg", [](const Site& s) { return Exprs{-s.dy()}; });
  rules.Add("CheckNumerics",
            [](const Site& s) { return Exprs{s.Like("CheckNumerics", {s.dy()})}; });
  rules.Add("Cast", [](const Site& s) { return Exprs{Cast(s.dy(), s.x().dtype())}; });
  rules.AddConstant({"Floor", "Ceil", "Round", "Rint", "Sign", "FloorDiv", "TruncateDiv"});
}

// The op has a fused gradient op G(y, dy) = dy * f(y), where f' is `bend`. Some take the
// conjugate of y themselves.
void AddFusedByOutput(Rules& rules, const std::string& op, bool conjugates, Expr (*bend)(Expr y)) {
  const std::string fused = op + "Grad";
  rules.Add(op, [=](const Site& s) {
    return Exprs{Op(fused, {conjugates ? s.y() : Conj(s.y()), s.dy()})};
  });
  rules.Add(fused, [=](const Site& s) {
    const Expr of_y =
        conjugates ? Conj(s.dy() * bend(s.x(0))) * s.x(1) : s.dy() * Conj(bend(s.x(0)) * s.x(1));
    return Exprs{of_y, Op(fused, {Conj(s.x(0)), s.dy()})};
  });
}

// The fused gradient op G(dy, v) is piecewise constant in the input or output v, or else
// grows with it where it is negative.
void AddActivation(Rules& rules, const std::string& op, bool takes_output, bool bends) {
  const std::string fused = op + "Grad";
  rules.Add(op, [=](const Site& s) {
    return Exprs{s.Like(fused, {s.dy(), takes_output ? s.y() : s.x()})};
  });
  rules.Add(fused, [=](const Site& s) {
    const Expr is_negative = Op("Less", {s.x(1), Scalar(s.x(1), 0)});
    return Exprs{s.Like(fused, {s.dy(), s.x(1)}),
                 bends ? Where(is_negative, s.dy() * s.x(0)) : Expr()};
  });
}

void AddFusedRules(Rules& rules) {
  AddFusedByOutput(rules, "Tanh", /*conjugates=*/false, [](Expr y) { return -2 * y; });
  AddFusedByOutput(rules, "Sigmoid", /*conjugates=*/false, [](Expr y) { return 1 - 2 * y; });
  AddFusedByOutput(rules, "Sqrt", /*conjugates=*/true,
                   [](Expr y) { return -0.5 * Inverse(Square(y)); });
  AddFusedByOutput(rules, "Rsqrt", /*conjugates=*/true, [](Expr y) { return -1.5 * Square(y); });
  AddFusedByOutput(rules, "Reciprocal", /*conjugates=*/true, [](Expr y) { return -2 * y; });
  AddFusedByOutput(rules, "Inv", /*conjugates=*/true, [](Expr y) { return -2 * y; });
  AddActivation(rules, "Relu", /*takes_output=*/true, /*bends=*/false);
  AddActivation(rules, "Relu6", /*takes_output=*/true, /*bends=*/false);
  AddActivation(rules, "LeakyRelu", /*takes_output=*/false, /*bends=*/false);
  AddActivation(rules, "Elu", /*takes_output=*/true, /*bends=*/true);
  AddActivation(rules, "Selu", /*takes_output=*/true, /*bends=*/true);
}

// For a rule that gives gradients in the shape of the output.
Rule Broadcasting(Exprs (*rule)(const Site&)) {
  return [rule](const Site& s) {
    Exprs gradients = rule(s);
    for (int i = 0; i < std::ssize(gradients); ++i) {
      if (gradients[i]) gradients[i] = SumTo(gradients[i], s.x(i));
    }
    return gradients;
  };
}

Exprs Product(const Site& s) { return {s.dy() * Conj(s.x(1)), s.dy() * Conj(s.x(0))}; }

Exprs Quotient(const Site& s) {
  const Expr share = s.dy() / Conj(s.x(1));
  return {share, -share * Conj(s.y())};
}

Exprs SafeQuotient(const Site& s) {
  const Expr share = Op("DivNoNan", {s.dy(), Conj(s.x(1))});
  return {share, -share * Conj(s.y())};
}

Exprs Power(const Site& s) {
  const Expr base = s.x(0);
  const Expr exponent = s.x(1);
  const Expr has_log = kComplexTypes.contains(base.dtype())
                           ? Op("NotEqual", {base, Scalar(base, 0)})
                           : IsPositive(base);
  const Expr log = Op("Log", {Select(has_log, base, Scalar(base, 1))});
  return {s.dy() * Conj(exponent * Op("Pow", {base, exponent + -1})), s.dy() * Conj(s.y() * log)};
}

// A tie goes to the first.
Exprs Choice(const Site& s, std::string_view first_wins) {
  const Expr is_first = Op(first_wins, {s.x(0), s.x(1)});
  return {Where(is_first, s.dy()), Unless(is_first, s.dy())};
}

Exprs SquaredDifference(const Site& s) {
  const Expr gradient = 2 * s.dy() * (s.x(0) - s.x(1));
  return {gradient, -gradient};
}

Exprs Angle(const Site& s) {
  const Expr scale = s.dy() / (Square(s.x(0)) + Square(s.x(1)));
  return {scale * s.x(1), -scale * s.x(0)};
}

// x * f(y), which is zero wherever x is. The second input is shifted for Xlog1py.
Exprs TimesLog(const Site& s, double shift) {
  const Expr is_live = Cast(Op("NotEqual", {s.x(0), Scalar(s.x(0), 0)}), s.x(0).dtype());
  return {s.dy() * Conj(Op(s.node().def().name, {is_live, s.x(1)})),
          s.dy() * Conj(Op("Xdivy", {s.x(0), s.x(1) + shift}))};
}

Exprs Clip(const Site& s) {
  if (kComplexTypes.contains(s.x().dtype())) {
    s.builder().Fail(Unimplemented("it has no gradient for complex values"));
    return {};
  }
  // Where the bounds cross, the lower wins.
  const Expr is_low = Op("Less", {Op("Minimum", {s.x(0), s.x(2)}), s.x(1)});
  const Expr is_high = Op("Greater", {s.x(0), s.x(2)});
  const Expr rest = Unless(is_low, s.dy());
  return {Unless(is_high, rest), Where(is_low, s.dy()), Where(is_high, rest)};
}

void AddBinaryRules(Rules& rules) {
  const auto add = [&](std::initializer_list<std::string_view> ops, Exprs (*rule)(const Site&)) {
    rules.Add(ops, Broadcasting(rule));
  };
  add({"Add", "AddV2"}, [](const Site& s) { return Exprs{s.dy(), s.dy()}; });
  add({"Sub"}, [](const Site& s) { return Exprs{s.dy(), -s.dy()}; });
  add({"Mul"}, Product);
  add({"MulNoNan"}, [](const Site& s) {
    return Exprs{Op("MulNoNan", {s.dy(), Conj(s.x(1))}), Op("MulNoNan", {Conj(s.x(0)), s.dy()})};
  });
  add({"Div", "RealDiv"}, Quotient);
  add({"DivNoNan"}, SafeQuotient);
  add({"FloorMod"},
      [](const Site& s) { return Exprs{s.dy(), -s.dy() * Op("FloorDiv", {s.x(0), s.x(1)})}; });
  add({"Pow"}, Power);
  add({"Maximum"}, [](const Site& s) { return Choice(s, "GreaterEqual"); });
  add({"Minimum"}, [](const Site& s) { return Choice(s, "LessEqual"); });
  add({"SquaredDifference"}, SquaredDifference);
  add({"Atan2"}, Angle);
  add({"Xlogy"}, [](const Site& s) { return TimesLog(s, 0); });
  add({"Xlog1py"}, [](const Site& s) { return TimesLog(s, 1); });
  add({"Xdivy"}, [](const Site& s) {
    const Expr is_live = Cast(Op("NotEqual", {s.x(0), Scalar(s.x(0), 0)}), s.x(0).dtype());
    return Exprs{s.dy() * Conj(Op("Xdivy", {is_live, s.x(1)})),
                 -s.dy() * Conj(Op("Xdivy", {s.x(0), Square(s.x(1))}))};
  });
  add({"ClipByValue"}, Clip);
  add({"SelectV2"},
      [](const Site& s) { return Exprs{{}, Where(s.x(0), s.dy()), Unless(s.x(0), s.dy())}; });
  rules.Add("Select", [](const Site& s) {
    const Expr zeros = Zeros(s.dy(), s.dy().dtype());
    return Exprs{{}, Op("Select", {s.x(0), s.dy(), zeros}), Op("Select", {s.x(0), zeros, s.dy()})};
  });
  rules.Add("AddN", [](const Site& s) { return Exprs(s.num_inputs(), s.dy()); });
}

void AddComplexRules(Rules& rules) {
  const auto turned = [](Expr real, DType dtype) {
    return Op("Complex", {Scalar(real, 0), real}, {{"Tout", dtype}});
  };
  rules.Add("Conj", [](const Site& s) { return Exprs{Conj(s.dy())}; });
  rules.Add("Real", [](const Site& s) { return Exprs{Cast(s.dy(), s.x().dtype())}; });
  rules.Add("Imag", [=](const Site& s) { return Exprs{turned(s.dy(), s.x().dtype())}; });
  rules.Add("Angle",
            [=](const Site& s) { return Exprs{turned(s.dy(), s.x().dtype()) / Conj(s.x())}; });
  rules.Add("ComplexAbs", [](const Site& s) {
    return Exprs{Cast(Op("DivNoNan", {s.dy(), s.y()}), s.x().dtype()) * s.x()};
  });
  rules.Add("Complex", Broadcasting([](const Site& s) {
              const DType part = s.x().dtype();
              return Exprs{Op("Real", {s.dy()}, {{"Tout", part}}),
                           Op("Imag", {s.dy()}, {{"Tout", part}})};
            }));
}

}  // namespace

void AddElementwiseRules(Rules& rules) {
  AddUnaryRules(rules);
  AddFusedRules(rules);
  AddBinaryRules(rules);
  AddComplexRules(rules);
}

}  // namespace partita::autodiff
