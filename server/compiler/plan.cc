#include "server/compiler/plan.h"

#include <set>

#include "graph/ir/node_errors.h"
#include "kernels/framework/op_role.h"
#include "kernels/gpu/all_kernels.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/analysis/known_inputs.h"

namespace partita {
namespace {

Step::Kind KindOf(const Node& node) {
  if (node.Is(kCall)) return Step::Kind::kCall;
  if (node.Is(kIf)) return Step::Kind::kIf;
  if (node.Is(kCase)) return Step::Kind::kCase;
  if (node.Is(kWhile)) return Step::Kind::kWhile;
  if (node.Is(OpRole::kCopy)) return Step::Kind::kCopy;
  return IsOnGpu(node) ? Step::Kind::kGpuOp : Step::Kind::kOp;
}

// A GPU's ops are cheaper to submit together, so a trivial host step between them does not split
// them.
bool KeepsHostBusy(const Step& step) {
  constexpr int64_t kFewElements = 1024;
  if (step.kind != Step::Kind::kOp) return !step.callees.empty();
  if (step.operation->def->Is(kReshapesInput) || step.operation->def->Is(kReadsOnlyShapes))
    return false;
  const auto is_many = [](const std::optional<Shape>& shape) {
    return shape && shape->num_elements() > kFewElements;
  };
  return !step.bound || std::ranges::any_of(step.bound->output_shapes(), is_many);
}

void MarkSubmitPoints(std::vector<Step>& steps) {
  std::set<const Device*> running;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if (step->kind == Step::Kind::kGpuOp) {
      step->submits_queue = running.insert(step->device).second;
    } else if (KeepsHostBusy(*step)) {
      running.clear();
    }
  }
}

class Planner {
 public:
  Planner(const Graph& graph, const Target& target)
      : graph_(graph), target_(target), first_index_(graph.nodes.size()) {}

  absl::StatusOr<Plan> Run() {
    plan_.name = graph_.name;
    plan_.num_slots = static_cast<int>(graph_.arg_types.size());
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      const Node& node = graph_.nodes[index];
      if (node.Is(kConstant)) {
        first_index_[index] = static_cast<int>(plan_.constants.size());
        plan_.constants.push_back(node.attrs().TensorAttr("value"));
      } else {
        first_index_[index] = plan_.num_slots;
        RETURN_IF_ERROR(WithNodeContext(AddStep(node), node));
      }
    }
    for (const Value result : graph_.results) plan_.results.push_back(LocationOf(result));
    FindLastUses();
    MarkSubmitPoints(plan_.steps);
    return std::move(plan_);
  }

 private:
  Location LocationOf(Value value) const {
    if (value.is_argument()) return {.index = value.index};
    return {.index = first_index_[value.node] + value.index,
            .is_constant = graph_.nodes[value.node].Is(kConstant)};
  }

  absl::Status AddStep(const Node& node) {
    Step step{.kind = KindOf(node),
              .first_operand = static_cast<int>(plan_.operands.size()),
              .num_operands = static_cast<int>(node.inputs.size()),
              .first_output = plan_.num_slots,
              .callees = node.callees,
              .operation = node.operation,
              .origin = node.origin,
              .original_ops = node.original_ops,
              .device = &target_.DeviceNamed(node.device)};
    for (const Value input : node.inputs) plan_.operands.push_back(LocationOf(input));
    plan_.num_slots += node.num_outputs();
    if (step.kind == Step::Kind::kOp || step.kind == Step::Kind::kGpuOp)
      RETURN_IF_ERROR(ChooseKernel(node, step));
    if (step.kind == Step::Kind::kCopy) {
      if (const Tensor* constant = graph_.ConstantOf(node.inputs[0]))
        step.device_constant = step.device->gpu->DeviceConstantFor(*constant);
    }
    plan_.steps.push_back(std::move(step));
    return absl::OkStatus();
  }

  absl::Status ChooseKernel(const Node& node, Step& step) {
    const Device& device = *step.device;
    step.factory = step.kind == Step::Kind::kGpuOp
                       ? &gpu::GpuKernels::Get().Find(*node.operation)->factory
                       : device.kernels->Find(node.def().name);
    if (step.factory == nullptr && BoundOp::NeedsKernel(node.def())) {
      return Unimplemented("the op has no kernel for ", device.full_name);
    }
    if (const std::optional<KnownInputs> inputs = KnownInputs::Of(graph_, node)) {
      // If this fails, it fails again when the step runs, which it may never do.
      absl::StatusOr<BoundOp> bound =
          BoundOp::Bind(*step.operation, step.factory, inputs->tensors());
      if (bound.ok()) step.bound = *std::move(bound);
    }
    if (!step.bound) step.late_binding = plan_.num_late_bindings++;
    return absl::OkStatus();
  }

  // Liveness analysis. It walks backwards, so the first use that it meets is the last to run.
  void FindLastUses() {
    std::vector<bool> is_needed(plan_.num_slots);
    for (auto result = plan_.results.rbegin(); result != plan_.results.rend(); ++result) {
      if (result->is_constant) continue;
      result->is_last_use = !is_needed[result->index];
      is_needed[result->index] = true;
    }
    std::vector<int> uses_in_step(plan_.num_slots);
    for (auto step = plan_.steps.rbegin(); step != plan_.steps.rend(); ++step) {
      for (int i = 0; i < std::ssize(step->operation->outputs); ++i) {
        if (!is_needed[step->first_output + i]) step->releases.push_back(step->first_output + i);
      }
      const std::span<Location> operands = plan_.OperandsOf(*step);
      for (const Location& operand : operands) {
        if (!operand.is_constant && !is_needed[operand.index]) ++uses_in_step[operand.index];
      }
      for (size_t i = 0; i < operands.size(); ++i) {
        Location& operand = operands[i];
        if (operand.is_constant || is_needed[operand.index]) continue;
        is_needed[operand.index] = true;
        step->releases.push_back(operand.index);
        // A tensor that is two inputs of the step cannot be moved out of either.
        operand.is_last_use = uses_in_step[operand.index] == 1;
        if (operand.is_last_use && i < 64) step->donated |= uint64_t{1} << i;
      }
    }
    plan_.is_arg_used.assign(is_needed.begin(), is_needed.begin() + std::ssize(graph_.arg_types));
  }

  const Graph& graph_;
  const Target& target_;
  Plan plan_;
  // For each node, the index of its constant or of its first slot.
  std::vector<int> first_index_;
};

}  // namespace

absl::StatusOr<Plan> MakePlan(const Graph& graph, const Target& target) {
  return Planner(graph, target).Run();
}

}  // namespace partita
