#include "graph/autodiff/split.h"

#include <algorithm>
#include <map>
#include <set>

#include "graph/ir/prune.h"

namespace partita::autodiff {
namespace {

// Other ops with the trait kIdentity, such as StopGradient, stop or change gradients.
bool IsPlainIdentity(const Node& node) {
  return node.def().name.starts_with("Identity") && node.gradient_op.empty();
}

class Splitter {
 public:
  Splitter(const JointGraph& joint, const std::vector<bool>& may_be_passed)
      : joint_(joint), graph_(joint.graph), may_be_passed_(may_be_passed) {}

  ForwardBackward Run() {
    Graph& forward = halves_.forward;
    forward = {
        .name = graph_.name,
        .arg_types = {graph_.arg_types.begin(), graph_.arg_types.begin() + joint_.num_own_args},
        .nodes = {graph_.nodes.begin(), graph_.nodes.begin() + joint_.num_own_nodes},
        .results = graph_.results};
    const std::vector<bool> is_needed =
        FindNeeded(graph_, joint_.gradients, [](int) { return false; });
    std::vector<int> late;
    for (int index = joint_.num_own_nodes; index < std::ssize(graph_.nodes); ++index) {
      if (!is_needed[index]) continue;
      if (BelongsInForward(graph_.nodes[index])) {
        early_[index] = forward.Append(graph_.nodes[index]);
      } else {
        late.push_back(index);
      }
    }
    DeclareInputs(late);
    for (const int index : late) {
      Node node = graph_.nodes[index];
      for (Value& input : node.inputs) input = InBackward(input);
      late_[index] = halves_.backward.Append(std::move(node));
    }
    for (const Value gradient : joint_.gradients) {
      const Value result = InBackward(gradient);
      halves_.backward.results.push_back(result);
    }
    return std::move(halves_);
  }

 private:
  bool IsOwn(Value value) const {
    return value.is_argument() ? value.index < joint_.num_own_args
                               : value.node < joint_.num_own_nodes;
  }
  bool IsPassed(Value value) const {
    return value.is_argument() && IsOwn(value) && may_be_passed_[value.index];
  }

  // A node that only reads the shapes of forward values moves to the forward function, since saving
  // a shape is cheaper than saving its tensor.
  bool BelongsInForward(const Node& node) const {
    if (!node.Is(kReadsOnlyShapes) || !kIndexTypes.contains(node.operation->outputs[0].dtype))
      return false;
    return std::ranges::all_of(node.inputs, [&](Value input) {
      return IsOwn(input) && !IsPassed(SourceOf(graph_, input));
    });
  }

  Value Canonical(Value value) const {
    const Value source = SourceOf(graph_, value);
    return IsOwn(value) && IsPassed(source) ? source : value;
  }

  void DeclareInputs(const std::vector<int>& late) {
    std::set<Value> used;
    for (const Value gradient : joint_.gradients) used.insert(Canonical(gradient));
    for (const int index : late) {
      for (const Value input : graph_.nodes[index].inputs) used.insert(Canonical(input));
    }
    halves_.backward.name = graph_.name;
    for (const Value value : used) {
      if (!IsPassed(value)) continue;
      halves_.passed.push_back(value.index);
      AddArgument(value);
    }
    for (const Value value : used) {
      const bool is_early = early_.contains(value.node);
      if (IsPassed(value) || !(IsOwn(value) || is_early) || graph_.ConstantOf(value)) continue;
      halves_.forward.results.push_back(is_early ? Value{early_[value.node], value.index} : value);
      halves_.saved_types.push_back(graph_.TypeOf(value));
      AddArgument(value);
    }
    for (int seed = joint_.num_own_args; seed < std::ssize(graph_.arg_types); ++seed)
      AddArgument(Value::Argument(seed));
  }

  void AddArgument(Value value) {
    std::vector<DType>& arg_types = halves_.backward.arg_types;
    given_[value] = Value::Argument(static_cast<int>(arg_types.size()));
    arg_types.push_back(graph_.TypeOf(value));
  }

  Value InBackward(Value value) {
    value = Canonical(value);
    if (const auto given = given_.find(value); given != given_.end()) return given->second;
    if (!IsOwn(value)) return {.node = late_.at(value.node), .index = value.index};
    // What is left is a constant of the forward function, which is copied instead of saved.
    return given_[value] = {.node = halves_.backward.Append(graph_.nodes[value.node])};
  }

  const JointGraph& joint_;
  const Graph& graph_;
  const std::vector<bool>& may_be_passed_;
  ForwardBackward halves_;
  // The new indices of the gradient nodes that went to the forward and to the backward function.
  std::map<int, int> early_;
  std::map<int, int> late_;
  std::map<Value, Value> given_;
};

}  // namespace

ForwardBackward Split(const JointGraph& joint, const std::vector<bool>& may_be_passed) {
  return Splitter(joint, may_be_passed).Run();
}

Value SourceOf(const Graph& graph, Value value) {
  while (!value.is_argument() && IsPlainIdentity(graph.nodes[value.node]))
    value = graph.nodes[value.node].inputs[value.index];
  return value;
}

}  // namespace partita::autodiff
