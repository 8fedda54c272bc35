// The table of the elementwise ops that a GPU runs. A new one needs only a line here.

#include "kernels/gpu/formulas.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_replace.h"
#include "kernels/gpu/source.h"
#include "kernels/ops/math/elementwise.h"

namespace partita::gpu {

std::span<const Formula> Formulas() {
  constexpr DTypeSet kBool = {DType::kBool};
  static const absl::NoDestructor<std::vector<Formula>> kFormulas({
      {{"Cast"}, kComputed, "$0"},
      {{"Select", "SelectV2"}, kComputed, "$0 ? $1 : $2"},
      {{"ClipByValue"}, kNumbers, "($0 > $2 ? $2 : $0) < $1 ? $1 : $0 > $2 ? $2 : $0"},

      {{"Neg"}, kNumbers, "-$0"},
      {{"Abs"}, kNumbers, "$0 <= 0 ? 0 - $0 : $0"},
      {{"Sign"}, kNumbers, "$0 > 0 ? $3(1) : $0 < 0 ? $3(-1) : $0"},
      {{"Square"}, kNumbers, "$0 * $0"},
      {{"Sqrt"}, kFloats, "sqrt($0)"},
      {{"Rsqrt"}, kFloats, "1 / sqrt($0)"},
      {{"Reciprocal", "Inv"}, kFloats, "1 / $0"},
      {{"Exp"}, kFloats, "exp($0)"},
      {{"Expm1"}, kFloats, "expm1($0)"},
      {{"Log"}, kFloats, "log($0)"},
      {{"Log1p"}, kFloats, "log1p($0)"},
      {{"Sin"}, kFloats, "sin($0)"},
      {{"Cos"}, kFloats, "cos($0)"},
      {{"Tanh"}, kFloats, "tanh($0)"},
      {{"Erf"}, kFloats, "erf($0)"},
      {{"Erfc"}, kFloats, "erfc($0)"},
      {{"Floor"}, kFloats, "floor($0)"},
      {{"Ceil"}, kFloats, "ceil($0)"},
      {{"Round", "Rint"}, kFloats, "rint($0)"},
      {{"IsNan"}, kFloats, "$0 != $0"},
      {{"IsInf"}, kFloats, "fabs($0) == Infinity()"},
      {{"IsFinite"}, kFloats, "fabs($0) < Infinity()"},

      {{"Add", "AddV2", "BiasAdd", "BiasAddV1"}, kNumbers, "$0 + $1"},
      {{"Sub"}, kNumbers, "$0 - $1"},
      {{"Mul"}, kNumbers, "$0 * $1"},
      {{"Div", "RealDiv"}, kFloats, "$0 / $1"},
      {{"FloorDiv"}, kFloats, "floor($0 / $1)"},
      {{"FloorMod"}, kFloats, "FloorModulo($0, $1)"},
      {{"Pow"}, kFloats, "$1 == 2 ? $0 * $0 : $1 == 3 ? $0 * $0 * $0 : pow($0, $1)"},
      {{"Maximum"}, kNumbers, "Larger($0, $1)"},
      {{"Minimum"}, kNumbers, "Smaller($0, $1)"},
      {{"SquaredDifference"}, kNumbers, "($0 - $1) * ($0 - $1)"},
      {{"DivNoNan"}, kFloats, "$1 == 0 ? 0 : $0 / $1"},
      {{"MulNoNan"}, kFloats, "$1 == 0 ? 0 : $0 * $1"},
      {{"Xdivy"}, kFloats, "$0 == 0 ? 0 : $0 / $1"},
      {{"Xlogy"}, kFloats, "$0 == 0 ? 0 : $0 * log($1)"},
      {{"Xlog1py"}, kFloats, "$0 == 0 ? 0 : $0 * log1p($1)"},

      {{"Equal"}, kComputed, "$0 == $1"},
      {{"NotEqual"}, kComputed, "$0 != $1"},
      {{"Less"}, kNumbers, "$0 < $1"},
      {{"LessEqual"}, kNumbers, "$0 <= $1"},
      {{"Greater"}, kNumbers, "$0 > $1"},
      {{"GreaterEqual"}, kNumbers, "$0 >= $1"},
      {{"LogicalNot"}, kBool, "!$0"},
      {{"LogicalAnd"}, kBool, "$0 && $1"},
      {{"LogicalOr"}, kBool, "$0 || $1"},

      {{"Sigmoid"}, kFloats, "1 / (1 + exp(-$0))"},
      {{"Relu"}, kNumbers, "$0 <= 0 ? 0 : $0"},
      {{"Relu6"}, kNumbers, "$0 <= 0 ? 0 : Smaller($0, $3(6))"},
      {{"LeakyRelu"}, kFloats, "$0 > 0 ? $0 : $0 * $4"},
      {{"Elu"}, kFloats, "$0 < 0 ? expm1($0) : $0"},
      {{"Selu"},
       kFloats,
       "$0 < 0 ? $3(1.7580993408473769) * expm1($0) : $3(1.0507009873554805) * $0"},
      {{"Softplus"}, kFloats, "Larger($0, $3(0)) + log1p(exp(-fabs($0)))"},
      {{"Softsign"}, kFloats, "$0 / (fabs($0) + 1)"},

      // These take the op's result and then the gradient.
      {{"SqrtGrad"}, kFloats, "$1 == 0 ? 0 : $1 * $3(0.5) / $0"},
      {{"RsqrtGrad"}, kFloats, "$1 == 0 ? 0 : $1 * $3(-0.5) * $0 * ($0 * $0)"},
      {{"ReciprocalGrad", "InvGrad"}, kFloats, "$1 == 0 ? 0 : -($0 * $0) * $1"},
      {{"TanhGrad"}, kFloats, "$1 * (1 - $0 * $0)"},
      {{"SigmoidGrad"}, kFloats, "$1 * $0 * (1 - $0)"},
      // These take the gradient first.
      {{"ReluGrad"}, kFloats, "$0 * $3($1 > 0)"},
      {{"Relu6Grad"}, kFloats, "$0 * $3($1 > 0 && $1 < 6)"},
      {{"LeakyReluGrad"}, kFloats, "$1 > 0 ? $0 : $0 * $4"},
      {{"EluGrad"}, kFloats, "$1 < 0 ? $0 * ($1 + 1) : $0"},
      {{"SeluGrad"},
       kFloats,
       "$0 * ($1 < 0 ? $1 + $3(1.7580993408473769) : $3(1.0507009873554805))"},
      {{"SoftplusGrad"}, kFloats, "$0 / (1 + exp(-$1))"},
      {{"SoftsignGrad"}, kFloats, "$0 / ((fabs($1) + 1) * (fabs($1) + 1))"},
  });
  return *kFormulas;
}

std::string FormulaOf(const Operation& operation) {
  const Formula& formula = *std::ranges::find_if(Formulas(), [&](const Formula& candidate) {
    return std::ranges::count(candidate.ops, operation.def->name) > 0;
  });
  return absl::StrReplaceAll(formula.text, {{"$3", TypeName(operation.inputs.back().dtype)},
                                            {"$4", Literal(LoopParameter(operation.attrs))}});
}

std::string WithOperands(std::string_view formula, std::vector<std::string> names) {
  names.resize(3);
  return absl::StrReplaceAll(formula, {{"$0", names[0]}, {"$1", names[1]}, {"$2", names[2]}});
}

}  // namespace partita::gpu
