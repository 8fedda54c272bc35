#include "server/compiler/passes/epilogue_matcher.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "kernels/framework/op_role.h"
#include "server/compiler/analysis/graph_queries.h"

namespace partita {
namespace {

constexpr float kInfinity = EpilogueStep::kInfinity;

// Whether a tensor that is broadcast to `result` is a scalar, or repeats after so many elements.
bool IsPerChannel(const Shape& shape, const Shape& result, int64_t channels) {
  if (shape.num_elements() == 1) return true;
  int64_t covered = 1;
  for (int axis = -1; covered < shape.num_elements(); --axis) {
    if (shape[axis] != result[axis]) return false;
    covered *= shape[axis];
  }
  return covered == channels;
}

std::optional<EpilogueOp> StepFor(OpRole role, bool is_first) {
  switch (role) {
    case OpRole::kAdd:
      return EpilogueOp::kAdd;
    case OpRole::kSubtract:
      return is_first ? EpilogueOp::kSubtract : EpilogueOp::kSubtractFrom;
    case OpRole::kMultiply:
      return EpilogueOp::kMultiply;
    case OpRole::kDivide:
      return is_first ? std::optional(EpilogueOp::kDivide) : std::nullopt;
    default:
      return std::nullopt;
  }
}

}  // namespace

EpilogueMatcher::EpilogueMatcher(const GemmMatchContext& context, const GemmForm& form)
    : nodes_(form.nodes), channels_(form.channels()) {
  const Graph& graph = context.graph;
  const Node& gemm = graph.nodes[nodes_[0]];
  const int64_t size = gemm.output_shapes[0].value().num_elements();
  for (int next = context.sole_users[nodes_.back()]; next >= 0 && !context.is_taken[next];
       next = context.sole_users[next]) {
    const Node& node = graph.nodes[next];
    if (!IsStatic(graph, node) || node.device != gemm.device ||
        node.output_shapes[0].value().num_elements() != size || !Take(graph, node))
      break;
    nodes_.push_back(next);
  }
}

EpilogueStep* EpilogueMatcher::LastStepIf(EpilogueOp op) {
  Epilogue& steps = epilogue_.steps;
  return !steps.empty() && steps.back().op == op ? &steps.back() : nullptr;
}

void EpilogueMatcher::Clamp(float low, float high) {
  // Two clamps whose ranges overlap are exactly one.
  EpilogueStep* last = LastStepIf(EpilogueOp::kClamp);
  if (last != nullptr && low < last->high && last->low < high) {
    last->low = std::max(low, last->low);
    last->high = std::min(last->high, high);
  } else {
    epilogue_.steps.push_back({.op = EpilogueOp::kClamp, .low = low, .high = high});
  }
}

bool EpilogueMatcher::Take(const Graph& graph, const Node& node) {
  if (node.Is(kReshapesInput)) return true;
  if (node.Is(OpRole::kRelu) || node.Is(OpRole::kRelu6)) {
    Clamp(0, node.Is(OpRole::kRelu) ? kInfinity : 6);
    return true;
  }
  if (!node.Is(kElementwise) || node.inputs.size() != 2) return false;
  const bool is_first = node.inputs[0].node == nodes_.back();
  const Value other = node.inputs[is_first ? 1 : 0];
  return node.Is(OpRole::kMaximum) || node.Is(OpRole::kMinimum)
             ? TakeBound(graph, node, other, is_first)
             : TakeArithmetic(graph, node, other, is_first);
}

bool EpilogueMatcher::TakeBound(const Graph& graph, const Node& node, Value other, bool is_first) {
  const Tensor* constant = graph.ConstantOf(other);
  if (constant == nullptr || constant->size() != 1) return false;
  const float bound = constant->scalar<float>();
  const bool is_lower = node.Is(OpRole::kMaximum);
  // Given +0 and -0, Maximum and Minimum return their second operand. On such a tie a clamp returns
  // its lower bound, which must be +0, but never its upper bound.
  const bool ties_alike = is_lower ? is_first && !std::signbit(bound) : !is_first;
  if (std::isnan(bound) || (bound == 0 && !ties_alike)) return false;
  Clamp(is_lower ? bound : -kInfinity, is_lower ? kInfinity : bound);
  return true;
}

bool EpilogueMatcher::TakeArithmetic(const Graph& graph, const Node& node, Value other,
                                     bool is_first) {
  std::optional<EpilogueOp> op = StepFor(node.def().role, is_first);
  if (!op) return false;
  const Shape& result = node.output_shapes[0].value();
  const Shape& shape = *KnownShape(graph, other);
  if (!IsPerChannel(shape, result, channels_)) {
    if (op != EpilogueOp::kAdd || shape.num_elements() != result.num_elements()) return false;
    op = EpilogueOp::kAddResidual;
  }
  EpilogueStep* multiply = LastStepIf(EpilogueOp::kMultiply);
  if (multiply != nullptr && op == EpilogueOp::kAdd) {
    multiply->op = EpilogueOp::kMultiplyAdd;
  } else {
    epilogue_.steps.push_back({.op = *op});
  }
  terms_.push_back(other);
  return true;
}

void EpilogueMatcher::Write(ShapedRewriter& rewriter, std::vector<Value>& inputs,
                            Attrs& attrs) const {
  for (const Value term : terms_) {
    const Value value = rewriter.Map(term);
    const bool is_scalar = rewriter.ShapeOf(value).num_elements() == 1;
    inputs.push_back(is_scalar ? rewriter.Broadcast(rewriter.Reshaped(value, {}), {channels_})
                               : value);
  }
  epilogue_.AddTo(attrs);
}

}  // namespace partita
