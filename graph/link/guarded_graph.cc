#include "graph/link/guarded_graph.h"

#include <algorithm>

#include "graph/ir/rewriter.h"
#include "kernels/framework/attr_value.h"

namespace partita {
namespace {

Tensor Zero(DType dtype) { return Tensor::Zeros(HostAllocator::Default(), dtype, {}).value(); }

// A range of consecutive nodes, outlined as a function.
struct Outline {
  Graph function;
  // The function's arguments and results, as values of the original graph.
  std::vector<Value> inputs;
  std::vector<Value> outputs;
};

Outline OutlineNodes(const Graph& graph, int begin, int end, const std::map<Value, int>& last_use) {
  Outline outline{.function = {.name = graph.name}};
  std::map<Value, int> arguments;
  for (int index = begin; index < end; ++index) {
    Node node = graph.nodes[index];
    for (Value& input : node.inputs) {
      if (input.node >= begin) {
        input.node -= begin;
        continue;
      }
      const auto [argument, is_new] = arguments.emplace(input, outline.inputs.size());
      if (is_new) {
        outline.inputs.push_back(input);
        outline.function.arg_types.push_back(graph.TypeOf(input));
      }
      input = Value::Argument(argument->second);
    }
    const int copy = outline.function.Append(std::move(node));
    for (const Value output : outline.function.OutputsOf(copy)) {
      const auto use = last_use.find({.node = index, .index = output.index});
      if (use == last_use.end() || use->second < end) continue;
      outline.outputs.push_back(use->first);
      outline.function.results.push_back(output);
    }
  }
  return outline;
}

}  // namespace

GuardedGraph::GuardedGraph(std::string function, std::vector<DType> arg_types,
                           Instantiator& instantiator)
    : instantiator_(instantiator),
      graph_{.name = std::move(function), .arg_types = std::move(arg_types)} {}

std::vector<Value> GuardedGraph::Add(Node node, const Guard& guard) {
  const std::optional<Value> condition =
      guard.empty() ? std::nullopt : std::optional(Holds(node, guard));
  conditions_.push_back(condition);
  node.control_inputs.clear();
  return graph_.OutputsOf(graph_.Append(std::move(node)));
}

Value GuardedGraph::AddOp(const Node& cause, std::string_view op, std::vector<Value> inputs) {
  return Add(DeriveNode(cause, op, {}, std::move(inputs)).value(), {})[0];
}

Value GuardedGraph::Constant(const Node& cause, Tensor value) {
  return Add(ConstantNode(cause, std::move(value)), {})[0];
}

Value GuardedGraph::Placeholder(const Node& cause, DType dtype) {
  return Constant(cause, Zero(dtype));
}

Value GuardedGraph::Predicate(const Node& cause, const GuardedValue& value) {
  if (const auto known = predicates_.find(value.value); known != predicates_.end())
    return known->second;
  Attrs attrs;
  attrs.Set("T", DType::kBool);
  attrs.Set("shape", PartialShape(Shape()));
  const Value checked =
      Add(DeriveNode(cause, "EnsureShape", attrs, {value.value}).value(), value.guard)[0];
  return predicates_[value.value] = checked;
}

Value GuardedGraph::Holds(const Node& cause, const Guard& guard) {
  if (const auto known = holds_.find(guard); known != holds_.end()) return known->second;
  std::optional<Value> all;
  for (const auto& [predicate, wanted] : guard) {
    const Value term = wanted ? predicate : AddOp(cause, "LogicalNot", {predicate});
    all = all ? AddOp(cause, "LogicalAnd", {*all, term}) : term;
  }
  const Value holds = all ? *all : Constant(cause, Tensor::Scalar(true));
  return holds_[guard] = holds;
}

Guard GuardedGraph::EitherOf(const Node& cause, const Guard& a, const Guard& b) {
  Guard common;
  std::ranges::set_intersection(a, b, std::inserter(common, common.end()));
  std::vector<std::pair<Value, bool>> others;
  std::ranges::set_symmetric_difference(a, b, std::back_inserter(others));
  const bool are_two_branches = others.size() == 2 && others[0].first == others[1].first;
  if (are_two_branches || common == a || common == b) return common;
  common.emplace(AddOp(cause, "LogicalOr", {Holds(cause, a), Holds(cause, b)}), true);
  return common;
}

std::vector<GuardedValue> GuardedGraph::Merge(const Node& cause,
                                              const std::vector<GuardedValue>& inputs) {
  const auto position = [&](size_t i) {
    return Constant(cause, Tensor::Scalar(static_cast<int32_t>(i)));
  };
  const DType dtype = TypeOf(inputs[0].value);
  const auto picker = [&](int first) {
    return Graph{.name = graph_.name,
                 .arg_types = {dtype, DType::kInt32, dtype, DType::kInt32},
                 .results = {Value::Argument(first), Value::Argument(first + 1)}};
  };
  std::vector<Value> chosen = {inputs.back().value, position(inputs.size() - 1)};
  Guard guard = inputs.back().guard;
  for (size_t i = inputs.size() - 1; i-- > 0;) {
    chosen =
        Add(If(cause,
               {Holds(cause, inputs[i].guard), inputs[i].value, position(i), chosen[0], chosen[1]},
               picker(0), picker(2)),
            {});
    guard = EitherOf(cause, inputs[i].guard, guard);
  }
  return {{.value = chosen[0], .guard = guard}, {.value = chosen[1], .guard = guard}};
}

void GuardedGraph::Require(const Node& cause, const Guard& guard) {
  if (guard.empty()) return;
  Attrs attrs;
  attrs.Set("T", std::vector{DType::kString});
  const Value message =
      Constant(cause, Tensor::Scalar<std::string>("it is a result, but its branch was not taken"));
  Add(DeriveNode(cause, "Assert", attrs, {Holds(cause, guard), message}).value(), {});
}

Node GuardedGraph::FunctionNode(const Node& cause, std::string_view op, const Attrs& attrs,
                                std::vector<Value> inputs, Graph first, Graph second) {
  Node node = DeriveNode(cause, op, attrs, std::move(inputs)).value();
  node.device.clear();
  // An origin that names a function is never taken for the outermost node, so an error still names
  // the inner node that failed.
  node.origin = std::make_shared<const Origin>(
      Origin{.name = absl::StrCat(cause.origin->name, "/", op),
             .function = graph_.name.empty() ? "(graph)" : graph_.name});
  node.callees = {instantiator_.AddFunction(std::move(first)),
                  instantiator_.AddFunction(std::move(second))};
  return node;
}

Node GuardedGraph::If(const Node& cause, std::vector<Value> inputs, Graph then_branch,
                      Graph else_branch) {
  Attrs attrs;
  attrs.Set("Tcond", DType::kBool);
  attrs.Set("Tin", then_branch.arg_types);
  attrs.Set("Tout", ResultTypes(then_branch));
  for (const char* name : {"then_branch", "else_branch"}) attrs.Set(name, FunctionRef());
  return FunctionNode(cause, "If", attrs, std::move(inputs), std::move(then_branch),
                      std::move(else_branch));
}

Node GuardedGraph::While(const Node& cause, std::vector<Value> inputs, Graph condition,
                         Graph body) {
  Attrs attrs;
  attrs.Set("T", body.arg_types);
  for (const char* name : {"cond", "body"}) attrs.Set(name, FunctionRef());
  return FunctionNode(cause, "While", attrs, std::move(inputs), std::move(condition),
                      std::move(body));
}

Graph GuardedGraph::Finish(std::vector<Value> results) {
  graph_.results = std::move(results);
  const int count = static_cast<int>(graph_.nodes.size());
  std::map<Value, int> last_use;
  for (int index = 0; index < count; ++index) {
    for (const Value input : graph_.nodes[index].inputs) last_use[input] = index;
    if (conditions_[index]) last_use[*conditions_[index]] = index;
  }
  for (const Value result : graph_.results) last_use[result] = count;

  Rewriter rewriter(graph_);
  for (int begin = 0, end = 1; begin < count; begin = end++) {
    if (!conditions_[begin]) {
      rewriter.Keep(begin);
      continue;
    }
    while (end < count && conditions_[end] == conditions_[begin]) ++end;
    const Node& first = graph_.nodes[begin];
    Outline outline = OutlineNodes(graph_, begin, end, last_use);
    Graph skipped{.name = graph_.name, .arg_types = outline.function.arg_types};
    for (const DType dtype : ResultTypes(outline.function))
      skipped.results.push_back({.node = skipped.Append(ConstantNode(first, Zero(dtype)))});
    std::vector<Value> inputs = {rewriter.Map(*conditions_[begin])};
    for (const Value input : outline.inputs) inputs.push_back(rewriter.Map(input));
    const std::vector<Value> outputs =
        rewriter.Add(If(first, std::move(inputs), std::move(outline.function), std::move(skipped)));

    size_t next = 0;
    for (int index = begin; index < end; ++index) {
      std::vector<Value> replacements(graph_.nodes[index].num_outputs());
      for (; next < outputs.size() && outline.outputs[next].node == index; ++next)
        replacements[outline.outputs[next].index] = outputs[next];
      rewriter.Replace(index, std::move(replacements));
    }
  }
  return rewriter.Finish();
}

}  // namespace partita
