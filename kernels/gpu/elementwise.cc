// GPU kernels for the elementwise ops of formulas.cc, and for AddN.

#include "kernels/ops/math/elementwise.h"

#include "kernels/framework/op_role.h"
#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/formulas.h"
#include "kernels/gpu/pointwise.h"
#include "kernels/gpu/source.h"

namespace partita::gpu {
namespace {

// An input's shape, as it lines up with the output's for broadcasting.
Shape LinedUp(const OpContext& op, int input) {
  Dims dims = op.shape(input).dims();
  const OpDef& def = *op.operation().def;
  if (def.role == OpRole::kBiasAdd && input == 1) {
    dims.resize(op.rank(0) - BiasAxis(op), 1);
  } else if (def.role == OpRole::kSelect && !def.Is(kElementwise) && input == 0) {
    dims.resize(op.rank(1), 1);
  }
  return Shape(std::move(dims));
}

absl::StatusOr<Kernel> MakeBroadcast(const OpContext& op, std::string_view expression) {
  const Shape& shape = op.output_shape(0);
  Operands inputs;
  for (int i = 0; i < op.num_inputs(); ++i) {
    const absl::StatusOr<StridedView> view = StridedView::Broadcast(LinedUp(op, i), shape);
    // Equal and NotEqual may allow shapes that do not broadcast.
    if (!view.ok()) return Declined();
    inputs.push_back({op.dtype(i), *view});
  }
  const std::string body =
      absl::StrCat("y0 = static_cast<", TypeName(op.output_dtype(0)), ">(", expression, ");");
  ASSIGN_OR_RETURN(Pointwise pointwise,
                   Pointwise::Create(inputs, {Operand::Dense(op.output_dtype(0), shape)}, body));
  return PointwiseKernel(std::move(pointwise));
}

absl::StatusOr<Kernel> MakeFormula(const OpContext& op) {
  if (op.attrs().Has("Truncate") && op.attrs().Bool("Truncate")) return Declined();
  return MakeBroadcast(op, WithOperands(FormulaOf(op.operation()), {"x0", "x1", "x2"}));
}

absl::StatusOr<Kernel> MakeAddN(const OpContext& op) {
  std::string sum = "x0";
  for (int i = 1; i < op.num_inputs(); ++i) absl::StrAppend(&sum, " + x", i);
  return MakeBroadcast(op, sum);
}

}  // namespace

void AddElementwiseKernels(GpuKernels& kernels) {
  for (const Formula& formula : Formulas()) {
    // Allowing bool is for conditions and the results of comparisons. The op's own declaration
    // keeps it from other operands.
    kernels.Add(formula.ops,
                {.factory = MakeFormula, .dtypes = formula.dtypes | DTypeSet{DType::kBool}});
  }
  kernels.Add({"AddN", "AccumulateNV2"}, {.factory = MakeAddN, .dtypes = kNumbers});
}

}  // namespace partita::gpu
