#include "kernels/ops/lowered/epilogue.h"

#include <algorithm>
#include <vector>

#include "kernels/framework/attr_value.h"

namespace partita {
namespace {

float Apply(const EpilogueStep& step, float x, int64_t channel, int64_t position) {
  const auto& [op, operand, addend, low, high] = step;
  switch (op) {
    case EpilogueOp::kAdd:
      return x + operand[channel];
    case EpilogueOp::kSubtract:
      return x - operand[channel];
    case EpilogueOp::kSubtractFrom:
      return operand[channel] - x;
    case EpilogueOp::kMultiply:
      return x * operand[channel];
    case EpilogueOp::kDivide:
      return x / operand[channel];
    case EpilogueOp::kMultiplyAdd:
      return x * operand[channel] + addend[channel];
    case EpilogueOp::kAddResidual:
      return x + operand[position];
    case EpilogueOp::kClamp:
      break;
  }
  return x <= low ? low : std::min(x, high);
}

}  // namespace

void RunEpilogue(const Epilogue& epilogue, int64_t position, std::span<float> sums) {
  for (const EpilogueStep& step : epilogue) {
    for (int64_t i = 0; i < std::ssize(sums); ++i) sums[i] = Apply(step, sums[i], i, position + i);
  }
}

EpilogueForm EpilogueForm::FromAttrs(const Attrs& attrs, const std::string& prefix) {
  const std::vector<int64_t>& ops = attrs.Ints(prefix + "steps");
  const std::vector<float>& bounds = attrs.Floats(prefix + "bounds");
  EpilogueForm form;
  for (size_t i = 0; i < ops.size(); ++i) {
    form.steps.push_back(
        {.op = static_cast<EpilogueOp>(ops[i]), .low = bounds[2 * i], .high = bounds[2 * i + 1]});
  }
  return form;
}

void EpilogueForm::AddTo(Attrs& attrs, const std::string& prefix) const {
  std::vector<int64_t> ops;
  std::vector<float> bounds;
  for (const EpilogueStep& step : steps) {
    ops.push_back(static_cast<int64_t>(step.op));
    bounds.insert(bounds.end(), {step.low, step.high});
  }
  attrs.Set(prefix + "N", int64_t{num_terms()});
  attrs.Set(prefix + "steps", std::move(ops));
  attrs.Set(prefix + "bounds", std::move(bounds));
}

int EpilogueForm::num_terms() const {
  int count = 0;
  for (const EpilogueStep& step : steps) count += step.num_operands();
  return count;
}

bool EpilogueForm::has_residual() const {
  return std::ranges::count(steps, EpilogueOp::kAddResidual, &EpilogueStep::op) > 0;
}

Epilogue EpilogueForm::Bind(const KernelContext& context, int later_inputs) const {
  Epilogue epilogue = steps;
  int input = context.num_inputs() - later_inputs - num_terms();
  for (EpilogueStep& step : epilogue) {
    if (step.num_operands() > 0) step.operand = context.input(input++).data<float>();
    if (step.num_operands() > 1) step.addend = context.input(input++).data<float>();
  }
  return epilogue;
}

}  // namespace partita
