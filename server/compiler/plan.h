// What the executor runs: a list of steps over numbered slots.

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

struct Location {
  // Into the plan's constants, or else into the frame's slots.
  int index = 0;
  bool is_constant = false;
  // Nothing reads the slot after this, so its tensor may be moved.
  bool is_last_use = false;
};

struct Step {
  enum class Kind : uint8_t { kOp, kGpuOp, kCopy, kCall, kIf, kCase, kWhile };

  Kind kind = Kind::kOp;
  // For a GPU's op: the work so far should start now, since the host has its own to do next.
  bool submits_queue = false;
  // Its inputs are the plan's operands from here on, and its outputs the slots.
  int first_operand = 0;
  int num_operands = 0;
  int first_output = 0;
  // Location::is_last_use of its first 64 inputs, as bits.
  uint64_t expiring = 0;
  // Its outputs that are in the arena, as bits.
  uint64_t placed = 0;
  // The slots that are dead after it.
  absl::InlinedVector<int, 4> releases;

  // Set if its inputs' shapes are the same in every call. Otherwise each frame
  // binds it, in the place that `late_binding` numbers.
  std::optional<BoundOp> bound;
  int late_binding = -1;
  const KernelFactory* factory = nullptr;
  // Plans of the program, in the order of Node::callees.
  std::vector<int> callees;

  std::shared_ptr<const Operation> operation;
  std::shared_ptr<const Origin> origin;
  std::vector<Absorbed> absorbed;
  const Device* device = nullptr;
  // For a copy of a constant.
  std::shared_ptr<gpu::DeviceConstant> device_constant;
};

// A slot whose tensor is a fixed part of the frame's arena.
struct Placement {
  int slot = 0;
  // The slot that a step fills, of which this may be a reshape.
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
  // Those that it uses, in their order.
  DeviceSet gpus;
};

// Binds what can be bound, and works out when each tensor dies.
absl::StatusOr<Plan> MakePlan(const Graph& graph, const Target& target);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PLAN_H_
