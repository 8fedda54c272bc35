#include "server/compiler/product_tail.h"

#include <algorithm>
#include <cmath>

#include "kernels/ops/op_role.h"
#include "server/compiler/analysis.h"

namespace partita {
namespace {

constexpr float kInfinity = Epilogue::kInfinity;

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

}  // namespace

ProductTail::ProductTail(const ProductSurroundings& around, const ProductForm& form)
    : nodes_(form.nodes),
      channels_(form.channels()),
      allows_residual_(!std::holds_alternative<ProductForm::Depthwise>(form.method)) {
  const Graph& graph = around.graph;
  const Node& product = graph.nodes[nodes_[0]];
  const int64_t size = product.output_shapes[0].value().num_elements();
  for (int next = around.sole_users[nodes_.back()]; next >= 0 && !around.is_taken[next];
       next = around.sole_users[next]) {
    const Node& node = graph.nodes[next];
    if (!IsStatic(graph, node) || node.device != product.device ||
        node.output_shapes[0].value().num_elements() != size || !Take(graph, node))
      break;
    nodes_.push_back(next);
  }
}

bool ProductTail::Clamp(float low, float high) {
  if (std::isnan(low) || std::isnan(high)) return false;
  bounds_.low = std::clamp(bounds_.low, low, high);
  bounds_.high = std::clamp(bounds_.high, low, high);
  return true;
}

bool ProductTail::Take(const Graph& graph, const Node& node) {
  if (node.Is(kReshapesInput)) return true;
  if (node.Is(OpRole::kRelu)) return Clamp(0, kInfinity);
  if (node.Is(OpRole::kRelu6)) return Clamp(0, 6);
  if (!node.Is(kElementwise) || node.inputs.size() != 2) return false;
  const bool is_first = node.inputs[0].node == nodes_.back();
  const Value other = node.inputs[is_first ? 1 : 0];
  if (node.Is(OpRole::kMaximum) || node.Is(OpRole::kMinimum)) {
    const Tensor* bound = graph.ConstantOf(other);
    if (bound == nullptr || bound->size() != 1) return false;
    return node.Is(OpRole::kMaximum) ? Clamp(bound->scalar<float>(), kInfinity)
                                     : Clamp(-kInfinity, bound->scalar<float>());
  }
  const bool is_affine = node.Is(OpRole::kAdd) || node.Is(OpRole::kMultiply) ||
                         (node.Is(OpRole::kSubtract) && is_first);
  return is_affine && !bounds_.clamps() && TakeArithmetic(graph, node, other);
}

bool ProductTail::TakeArithmetic(const Graph& graph, const Node& node, Value other) {
  const Shape& result = node.output_shapes[0].value();
  const Shape& shape = *KnownShape(graph, other);
  const bool can_be_residual = node.Is(OpRole::kAdd) && allows_residual_ && !residual_ &&
                               shape.num_elements() == result.num_elements();
  // With one row either would do, and a residual leaves the shift free for a bias.
  if (can_be_residual) {
    residual_ = other;
    return true;
  }
  if (!IsPerChannel(shape, result, channels_)) return false;
  if (node.Is(OpRole::kMultiply)) {
    // Scaling two terms apart would turn an infinite product of their sum into NaN.
    const Tensor* factors = graph.ConstantOf(other);
    const auto is_infinite = [](float factor) { return std::isinf(factor); };
    if (residual_ ||
        (factors != nullptr && std::ranges::any_of(factors->values<float>(), is_infinite)))
      return false;
  }
  terms_.push_back({.role = node.def().role, .value = other});
  return true;
}

void ProductTail::Write(Editor& editor, std::vector<Value>& inputs, Attrs& attrs) const {
  std::optional<Value> scale;
  std::optional<Value> shift;
  for (const Term& term : terms_) {
    Value value = editor.Map(term.value);
    value = editor.Reshaped(value, {editor.ShapeOf(value).num_elements()});
    if (term.role == OpRole::kMultiply) {
      scale = scale ? editor.Op("Mul", {*scale, value}) : value;
      if (shift) shift = editor.Op("Mul", {*shift, value});
    } else if (term.role == OpRole::kAdd) {
      shift = shift ? editor.Op("AddV2", {*shift, value}) : value;
    } else {
      shift = shift ? editor.Op("Sub", {*shift, value}) : editor.Op("Neg", {value});
    }
  }
  for (const std::optional<Value>& term : {scale, shift}) {
    if (term) inputs.push_back(editor.Broadcast(*term, {channels_}));
  }
  if (residual_) inputs.push_back(editor.Map(*residual_));
  EpilogueForm{.has_scale = scale.has_value(),
               .has_shift = shift.has_value(),
               .has_residual = residual_.has_value(),
               .low = bounds_.low,
               .high = bounds_.high}
      .AddTo(attrs);
}

}  // namespace partita
