// The GPU kernel for Fused. A FusedProgram becomes one generated kernel. For a sum across rows,
// that kernel stores the terms, and a separate reduction adds them.

#include <optional>

#include "kernels/framework/op_role.h"
#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/formulas.h"
#include "kernels/gpu/reducer.h"
#include "kernels/gpu/row_program.h"
#include "kernels/gpu/source.h"

namespace partita::gpu {
namespace {

using Granularity = FusedProgram::Granularity;

struct FusedParams {
  RowProgram::Launch launch;
  int64_t size = 0;
  // For each output, its reduction if it is a sum across rows.
  std::vector<std::optional<Reducer>> totals;
};

absl::Status RunFused(const FusedParams& params, KernelContext& context) {
  Launcher& launcher = LauncherOf(context);
  Tensors tensors(context.inputs().begin(), context.inputs().end());
  absl::InlinedVector<Tensor, 4> terms(context.num_outputs());
  for (int i = 0; i < context.num_outputs(); ++i) {
    if (params.totals[i]) {
      ASSIGN_OR_RETURN(terms[i], launcher.Allocate(context.output_dtype(i), {params.size}));
    }
    tensors.push_back(params.totals[i] ? &terms[i] : &context.output(i));
  }
  RETURN_IF_ERROR(params.launch(launcher, tensors));
  for (int i = 0; i < context.num_outputs(); ++i) {
    if (params.totals[i])
      RETURN_IF_ERROR(params.totals[i]->Run(launcher, terms[i], context.output(i)));
  }
  return absl::OkStatus();
}

bool IsTotal(Granularity granularity) {
  return granularity == Granularity::kPerColumn || granularity == Granularity::kOne;
}

int Translate(const FusedProgram::Instruction& instruction, const std::vector<int>& values,
              RowProgram& program) {
  const Operation& operation = *instruction.operation;
  const DType dtype = operation.outputs[0].dtype;
  std::vector<int> operands;
  operands.reserve(instruction.operands.size());
  for (const int operand : instruction.operands) operands.push_back(values[operand]);
  if (IsTotal(instruction.granularity))
    return program.Compute(dtype, Granularity::kAll, "$0", operands);
  switch (operation.def->role) {
    case OpRole::kSum:
      return program.Reduce("Sum", operands[0]);
    case OpRole::kReduceMax:
      return program.Reduce("Largest", operands[0]);
    case OpRole::kReduceMin:
      return program.Reduce("Smallest", operands[0]);
    case OpRole::kSoftmax:
      return program.Softmax(program.Exponentiate(operands[0]));
    default:
      return program.Compute(dtype, instruction.granularity, FormulaOf(operation), operands);
  }
}

absl::StatusOr<Kernel> MakeFused(const OpContext& op) {
  const FusedProgram& fused = *op.operation().fused;
  const int64_t columns = fused.columns == 0 ? fused.size : fused.columns;
  const Shape matrix = {fused.size / columns, columns};
  RowProgram program(matrix[0], matrix[1]);
  std::vector<int> values;
  values.reserve(fused.inputs.size() + fused.instructions.size());
  for (int i = 0; i < op.num_inputs(); ++i)
    values.push_back(program.Input(op.dtype(i), fused.inputs[i]));
  for (const FusedProgram::Instruction& instruction : fused.instructions)
    values.push_back(Translate(instruction, values, program));

  FusedParams params{.size = fused.size};
  std::vector<int> outputs;
  for (int i = 0; i < op.num_outputs(); ++i) {
    const int value = fused.outputs[i].value;
    outputs.push_back(values[value]);
    std::optional<Reducer>& total = params.totals.emplace_back();
    const Granularity granularity = fused.instructions[value - op.num_inputs()].granularity;
    if (IsTotal(granularity))
      total.emplace("Sum", op.output_dtype(i), matrix,
                    AxisSet(granularity == Granularity::kOne ? 0b11 : 0b01));
  }
  // A group with no outputs was kept only so that it runs. It cannot fail, so there is nothing to
  // generate.
  if (outputs.empty()) return Declined();
  ASSIGN_OR_RETURN(params.launch, program.Finish(outputs));
  return MakeKernel(RunFused, std::move(params));
}

}  // namespace

void AddFusedKernels(GpuKernels& kernels) {
  kernels.Add({"Fused"}, {.factory = MakeFused, .dtypes = kComputed});
}

}  // namespace partita::gpu
