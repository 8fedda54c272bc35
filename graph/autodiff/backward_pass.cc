#include "graph/autodiff/backward_pass.h"

#include <algorithm>

namespace partita::autodiff {

bool IsConstant(const Node& node) {
  const GradientRule* rule = GradientRegistry::Global().Find(node.def().name);
  return node.gradient_op.empty() && rule != nullptr && *rule == nullptr;
}

bool IsDifferentiable(DType dtype) {
  return (kInexactTypes | DTypeSet{DType::kResource, DType::kVariant}).contains(dtype);
}

Differentiator::BackwardPass::BackwardPass(const Graph& function)
    : builder_(function),
      num_own_nodes_(static_cast<int>(function.nodes.size())),
      num_own_args_(static_cast<int>(function.arg_types.size())),
      gradients_(num_own_args_) {}

absl::StatusOr<ForwardBackward> Differentiator::BackwardPass::Finish(
    const std::vector<DType>& gradient_types, const std::vector<bool>& may_be_passed) {
  std::vector<Value> gradients;
  for (const int i : PositionsOf(gradient_types)) {
    const Expr arg = builder_.At(Value::Argument(i));
    const Expr gradient = gradients_[i] ? gradients_[i] : formula::Zeros(arg, gradient_types[i]);
    RETURN_IF_ERROR(builder_.status());
    if (gradient.dtype() != gradient_types[i])
      return InvalidArgument("one variable is read as ", gradient.dtype(), " and as ",
                             gradient_types[i]);
    gradients.push_back(gradient.value());
  }
  return Split({.graph = std::move(builder_.graph()),
                .num_own_nodes = num_own_nodes_,
                .num_own_args = num_own_args_,
                .gradients = std::move(gradients)},
               may_be_passed);
}

ActivityAnalysis::ActivityAnalysis(const Graph& graph, std::span<const Value> sources)
    : args_(graph.arg_types.size()) {
  for (const Node& node : graph.nodes) outputs_.emplace_back(node.num_outputs());
  for (const Value source : sources) {
    std::vector<bool>& flags = source.is_argument() ? args_ : outputs_[source.node];
    flags[source.index] = IsDifferentiable(graph.TypeOf(source));
  }
  const auto is_active = [this](Value value) { return (*this)[value]; };
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (std::ranges::none_of(node.inputs, is_active) || IsConstant(node)) continue;
    for (int output = 0; output < node.num_outputs(); ++output)
      outputs_[index][output] = IsDifferentiable(node.operation->outputs[output].dtype);
  }
}

std::vector<DType> GradientTypesOf(const Exprs& gradients) {
  std::vector<DType> dtypes;
  for (const Expr gradient : gradients)
    dtypes.push_back(gradient ? gradient.dtype() : DType::kInvalid);
  return dtypes;
}

std::vector<int> PositionsOf(const std::vector<DType>& gradient_types) {
  std::vector<int> positions;
  for (int i = 0; i < std::ssize(gradient_types); ++i) {
    if (gradient_types[i] != DType::kInvalid) positions.push_back(i);
  }
  return positions;
}

std::vector<Value> ArgumentsWhere(const std::vector<bool>& is_chosen) {
  std::vector<Value> args;
  for (int i = 0; i < std::ssize(is_chosen); ++i) {
    if (is_chosen[i]) args.push_back(Value::Argument(i));
  }
  return args;
}

Exprs SeedsOf(const GradContext& context) {
  Exprs seeds(context.node().num_outputs());
  for (int i = 0; i < std::ssize(seeds); ++i) {
    if (context.has_dy(i)) seeds[i] = context.dy(i);
  }
  return seeds;
}

Exprs ReplaceWithMoreOutputs(const GradContext& context, std::string_view op,
                             std::vector<int> callees, const std::vector<DType>& more_outputs) {
  GraphBuilder& builder = context.builder();
  std::vector<DType> output_types = DTypesOf(context.node().operation->outputs);
  Append(output_types, more_outputs);
  builder.AddCaller(op, context.inputs(), std::move(callees), output_types);
  if (builder.status().ok()) {
    std::vector<Node>& nodes = builder.graph().nodes;
    nodes[context.index()].operation = nodes.back().operation;
    nodes[context.index()].callees = nodes.back().callees;
    nodes.pop_back();
  }
  Exprs added;
  const Outputs outputs(builder, context.index());
  for (int i = context.node().num_outputs(); i < std::ssize(output_types); ++i)
    added.push_back(outputs[i]);
  return added;
}

Exprs ByInput(const GradContext& context, const std::vector<int>& positions, const Outputs& node,
              int first) {
  Exprs gradients(context.num_inputs());
  for (const int position : positions) gradients[position] = node[first++];
  return gradients;
}

}  // namespace partita::autodiff
