#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graph/autodiff/rules.h"

namespace partita::autodiff {
namespace {

using namespace formula;  // NOLINT(google-build-using-namespace)

Expr Times(Expr a, Expr b, bool adjoint_a = false, bool adjoint_b = false) {
  return Op("BatchMatMulV2", {a, b}, {{"adj_x", adjoint_a}, {"adj_y", adjoint_b}});
}

// Returns the gradients of a matrix multiplication in which either operand may be transposed.
// `times` multiplies with the same kind of transposition.
Exprs MatMulGradients(Expr a, Expr b, Expr dy, bool transpose_a, bool transpose_b,
                      Expr (*times)(Expr, Expr, bool, bool)) {
  return {transpose_a ? times(b, dy, transpose_b, true) : times(dy, b, false, !transpose_b),
          transpose_b ? times(dy, a, true, transpose_a) : times(a, dy, !transpose_a, false)};
}

Exprs MatMul(const GradContext& ctx) {
  const auto times = [](Expr a, Expr b, bool transpose_a, bool transpose_b) {
    return Op("MatMul", {a, b}, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
  };
  return MatMulGradients(Conj(ctx.x(0)), Conj(ctx.x(1)), ctx.dy(), ctx.attrs().Bool("transpose_a"),
                         ctx.attrs().Bool("transpose_b"), times);
}

Exprs BatchMatMul(const GradContext& ctx) {
  const DType dtype = ctx.dy().dtype();
  Exprs gradients = MatMulGradients(Cast(ctx.x(0), dtype), Cast(ctx.x(1), dtype), ctx.dy(),
                                    ctx.attrs().Bool("adj_x"), ctx.attrs().Bool("adj_y"), Times);
  for (const int i : {0, 1}) gradients[i] = Cast(SumTo(gradients[i], ctx.x(i)), ctx.x(i).dtype());
  return gradients;
}

Expr Einsum(const std::string& equation, std::initializer_list<Expr> operands) {
  return Op("Einsum", operands, {{"equation", equation}});
}

// The labels that `subscripts` shares with `others`, once each and after any ellipsis.
std::string SharedLabels(std::string_view subscripts, std::string_view others) {
  std::string shared = absl::StrContains(subscripts, '.') ? "..." : "";
  for (const char label : subscripts) {
    if (absl::StrContains(others, label) && !absl::StrContains(shared, label)) shared += label;
  }
  return shared;
}

// Returns the gradient of x, which has the subscripts `own`, from the gradient of its reduction to
// the subscripts `reduced`.
Expr Unreduce(Expr gradient, const std::string& reduced, Expr x, const std::string& own) {
  if (reduced.size() == own.size()) return Einsum(absl::StrCat(reduced, "->", own), {gradient});
  return Einsum(absl::StrCat(reduced, ",", own, "->", own), {gradient, Op("OnesLike", {x})});
}

Expr OfEinsumOperand(const GradContext& ctx, int operand, const std::vector<std::string>& inputs,
                     const std::string& output) {
  const std::string& own = inputs[operand];
  const std::string& other = inputs[1 - operand];
  const Expr x = ctx.x(operand);
  const auto contract = [&](const std::string& result) {
    return Einsum(absl::StrCat(output, ",", other, "->", result),
                  {ctx.dy(), Conj(ctx.x(1 - operand))});
  };
  const std::string shared = SharedLabels(own, other + output);
  if (!absl::StrContains(own + other, '.')) {
    return shared == own ? contract(own) : Unreduce(contract(shared), shared, x, own);
  }
  // Only the axes of an ellipsis broadcast. Once they come first, SumTo can undo that.
  const std::string leading = shared.starts_with('.') ? shared : "..." + shared;
  const Expr reduced = shared == own ? x : Einsum(absl::StrCat(own, "->", shared), {x});
  const Expr gradient = SumTo(contract(leading), reduced);
  return shared == own ? gradient : Unreduce(gradient, shared, x, own);
}

Exprs OfEinsum(const GradContext& ctx) {
  const std::string equation = absl::StrReplaceAll(ctx.attrs().String("equation"), {{" ", ""}});
  const std::pair<std::string, std::string> sides = absl::StrSplit(equation, "->");
  const std::vector<std::string> inputs = absl::StrSplit(sides.first, ',');
  if (std::ssize(inputs) != ctx.num_inputs() || inputs.size() > 2) {
    ctx.builder().Fail(InvalidArgument("'", equation, "' does not fit the inputs"));
    return {};
  }
  if (inputs.size() == 2)
    return {OfEinsumOperand(ctx, 0, inputs, sides.second),
            OfEinsumOperand(ctx, 1, inputs, sides.second)};
  return {Einsum(absl::StrCat(sides.second, ",", inputs[0], "->", inputs[0]),
                 {ctx.dy(), Op("OnesLike", {ctx.x()})})};
}

Expr AsMatrices(Expr scalars) {
  return Reshape(scalars, Join({ShapeOf(scalars), Ints(scalars, {1, 1})}));
}
Expr InverseAdjoint(Expr x) { return Op("MatrixInverse", {x}, {{"adjoint", true}}); }
Expr Adjoint(Expr x) { return Conj(Einsum("...ij->...ji", {x})); }

Expr Triangle(Expr x, bool lower) {
  return Op("MatrixBandPart", {x, Int(x, lower ? -1 : 0), Int(x, lower ? 0 : -1)});
}

Exprs MatrixInverse(const GradContext& ctx) {
  const Expr gradient = -Times(ctx.y(), Times(ctx.dy(), ctx.y(), false, true), true);
  return {ctx.attrs().Bool("adjoint") ? Adjoint(gradient) : gradient};
}

Exprs Solve(const GradContext& ctx) {
  const bool adjoint = ctx.attrs().Bool("adjoint");
  const bool is_triangular = ctx.attrs().Has("lower");
  const bool lower = is_triangular && ctx.attrs().Bool("lower");
  const Expr of_rhs =
      Op(ctx.node().def().name, {ctx.x(0), ctx.dy()}, {{"adjoint", !adjoint}, {"lower", lower}});
  Expr of_matrix =
      -(adjoint ? Times(ctx.y(), of_rhs, false, true) : Times(of_rhs, ctx.y(), false, true));
  if (is_triangular) of_matrix = Triangle(of_matrix, lower);
  return {SumTo(of_matrix, ctx.x(0)), SumTo(of_rhs, ctx.x(1))};
}

// With P the lower triangle of L^H dL, its diagonal halved: the Hermitian part of L^-H P L^-1.
Exprs Cholesky(const GradContext& ctx) {
  const auto solve = [&](Expr x) {
    return Op("MatrixTriangularSolve", {ctx.y(), x}, {{"adjoint", true}});
  };
  const Expr product = Times(ctx.y(), ctx.dy(), true);
  const Expr diagonal = Op("MatrixBandPart", {product, Int(product, 0), Int(product, 0)});
  const Expr gradient = solve(Adjoint(solve(Triangle(product, true) - 0.5 * diagonal)));
  return {0.5 * (gradient + Adjoint(gradient))};
}

}  // namespace

void AddMatrixRules(GradientRegistry& rules) {
  rules.Add("MatMul", MatMul);
  rules.Add({"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"}, BatchMatMul);
  rules.Add("Einsum", OfEinsum);
  rules.Add("MatrixInverse", MatrixInverse);
  rules.Add({"MatrixSolve", "MatrixTriangularSolve"}, Solve);
  rules.Add("Cholesky", Cholesky);
  rules.Add("MatrixDeterminant", [](const GradContext& ctx) {
    return Exprs{AsMatrices(ctx.dy() * Conj(ctx.y())) * InverseAdjoint(ctx.x())};
  });
  rules.Add("LogMatrixDeterminant", [](const GradContext& ctx) {
    return Exprs{AsMatrices(ctx.dy(1)) * InverseAdjoint(ctx.x())};
  });
}

}  // namespace partita::autodiff
