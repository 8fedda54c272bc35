// The compiler's output, which the executor interprets. A Plan is one function as a list of steps
// over numbered slots, much like the instructions and registers of a virtual machine. To bind a
// step is to run its op's shape rule and make a kernel for exactly those shapes.

#ifndef PARTITA_SERVER_COMPILER_PLAN_H_
#define PARTITA_SERVER_COMPILER_PLAN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "kernels/framework/bound_op.h"
#include "server/compiler/passes/hoisted_function.h"
#include "server/compiler/passes/target.h"

namespace partita {

// Where a step finds an input.
struct Location {
  // An index into the plan's constants if `is_constant`, and otherwise into the frame's slots.
  int index = 0;
  bool is_constant = false;
  // Nothing reads the slot after this, so its tensor may be moved.
  bool is_last_use = false;
};

// One node, ready to run.
struct Step {
  enum class Kind : uint8_t { kOp, kGpuOp, kCopy, kCall, kIf, kCase, kWhile };

  Kind kind = Kind::kOp;
  // For a GPU op: submit the queued commands after it, since the host has work of its own to do
  // next.
  bool submits_queue = false;
  // The step's inputs are consecutive items of Plan::operands, and its outputs are consecutive
  // slots.
  int first_operand = 0;
  int num_operands = 0;
  int first_output = 0;
  // Location::is_last_use of its first 64 inputs, as bits.
  uint64_t donated = 0;
  // A bit for each of its outputs that is in the arena.
  uint64_t placed = 0;
  // The slots that are dead after it.
  absl::InlinedVector<int, 4> releases;

  // The step is bound at compile time if its inputs' shapes are the same in every call. Otherwise
  // each frame binds it at run time, and keeps the result at the index `late_binding`.
  std::optional<BoundOp> bound;
  int late_binding = -1;
  const KernelFactory* factory = nullptr;
  // Indices into Program::plans, in the order of Node::callees.
  std::vector<int> callees;

  std::shared_ptr<const Operation> operation;
  std::shared_ptr<const Origin> origin;
  std::vector<OriginalOp> original_ops;
  const Device* device = nullptr;
  // For a step that copies a constant to a GPU, the cached copy.
  std::shared_ptr<gpu::DeviceConstant> device_constant;
};

// A slot whose tensor is a fixed part of the frame's arena.
struct Placement {
  int slot = 0;
  // The slot that a step writes. It differs from `slot` if that is a reshape of it.
  int source = 0;
  // In bytes.
  int64_t offset = 0;
  Tensor description;
};

// One function. Its arguments arrive in the first slots.
struct Plan {
  std::span<Location> OperandsOf(const Step& step) {
    return std::span(operands).subspan(step.first_operand, step.num_operands);
  }
  std::span<const Location> OperandsOf(const Step& step) const {
    return std::span(operands).subspan(step.first_operand, step.num_operands);
  }

  std::string name;
  std::vector<bool> is_arg_used;
  int num_slots = 0;
  int num_late_bindings = 0;
  std::vector<Tensor> constants;
  std::vector<Location> operands;
  std::vector<Step> steps;
  std::vector<Location> results;
  int64_t arena_bytes = 0;
  std::vector<Placement> placements;
};

// The plans of a module's functions. The first is the entry. Immutable.
struct Program {
  std::vector<std::shared_ptr<const Plan>> plans;
  // Their results, in order, are the entry's last arguments.
  std::vector<HoistedFunction> hoisted_functions;
  // The GPUs that the plans use, in the order in which a call must acquire them.
  DeviceSet gpus;
};

// Turns the nodes into steps, binds those whose shapes are static, and computes each tensor's
// liveness.
absl::StatusOr<Plan> MakePlan(const Graph& graph, const Target& target);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PLAN_H_
