#include "server/compiler/passes/loop_rewriter.h"

#include <algorithm>
#include <ranges>

#include "kernels/framework/attr_value.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

// Returns the arguments that the condition or the body reads, or that change between iterations.
std::vector<int> FindNeededArguments(const Graph& condition, const Graph& body) {
  std::vector<bool> is_needed(body.arg_types.size());
  const auto need = [&](Value value) {
    if (value.is_argument()) is_needed[value.index] = true;
  };
  for (const Graph* function : {&condition, &body}) {
    for (const Node& node : function->nodes) std::ranges::for_each(node.inputs, need);
  }
  need(condition.results[0]);
  for (int i = 0; i < std::ssize(body.results); ++i) {
    if (IsPassedThrough(body, Value::Argument(i))) continue;
    is_needed[i] = true;
    need(body.results[i]);
  }
  std::vector<int> needed;
  for (int i = 0; i < std::ssize(is_needed); ++i) {
    if (is_needed[i]) needed.push_back(i);
  }
  return needed;
}

void KeepArguments(const std::vector<int>& kept, Graph& function) {
  const auto renumber = [&](Value& value) {
    if (value.is_argument())
      value.index = static_cast<int>(std::ranges::lower_bound(kept, value.index) - kept.begin());
  };
  for (Node& node : function.nodes) std::ranges::for_each(node.inputs, renumber);
  std::ranges::for_each(function.results, renumber);
}

}  // namespace

LoopRewriter::LoopRewriter(const Module& module, Node loop, ShapedRewriter& outside)
    : loop_(std::move(loop)),
      condition_(module.functions[loop_.callees[0]]),
      body_(module.functions[loop_.callees[1]]),
      inside_(body_),
      outside_(outside) {}

Value LoopRewriter::Carry(Value outer) {
  loop_.inputs.push_back(outer);
  return inside_.AddArgument(outside_.graph().TypeOf(outer), outside_.ShapeOf(outer));
}

std::vector<Value> LoopRewriter::Finish(std::vector<Value> results, Module& module) {
  while (results.size() < loop_.inputs.size())
    results.push_back(Value::Argument(static_cast<int>(results.size())));
  Graph& condition = module.functions[loop_.callees[0]];
  Graph& body = module.functions[loop_.callees[1]];
  body = RemoveDeadNodes(inside_.Finish(std::move(results)));

  const std::vector<int> kept = FindNeededArguments(condition, body);
  body.results = Pick(body.results, kept);
  condition.arg_types = body.arg_types = Pick(body.arg_types, kept);
  condition.arg_shapes = body.arg_shapes = Pick(body.arg_shapes, kept);
  KeepArguments(kept, condition);
  KeepArguments(kept, body);

  Attrs attrs = loop_.attrs();
  attrs.Set("T", body.arg_types);
  attrs.Set("output_shapes", AttrValue::EmptyList(AttrKind::kShapes));
  Node loop = DeriveNode(loop_, loop_.def().name, attrs, Pick(loop_.inputs, kept)).value();
  loop.callees = loop_.callees;
  loop.output_shapes.assign(body.arg_shapes.begin(), body.arg_shapes.end());
  const std::vector<Value> ends = outside_.Add(std::move(loop));
  std::vector<Value> outputs = loop_.inputs;
  for (int i = 0; i < std::ssize(kept); ++i) {
    if (!IsPassedThrough(body, Value::Argument(i))) outputs[kept[i]] = ends[i];
  }
  return outputs;
}

void LoopRewriter::EditEach(Module& module,
                            absl::FunctionRef<std::vector<Value>(LoopRewriter&)> edit) {
  const auto is_loop = [&](const Node& node) { return IsSpecializedLoop(module, node); };
  for (Graph& graph : module.functions | std::views::reverse) {
    if (std::ranges::none_of(graph.nodes, is_loop)) continue;
    ShapedRewriter outside(graph);
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
      if (!is_loop(graph.nodes[index])) {
        outside.Keep(index);
        continue;
      }
      outside.SetOriginFrom(index);
      LoopRewriter loop(module, outside.Mapped(index), outside);
      outside.Replace(index, loop.Finish(edit(loop), module));
    }
    graph = RemoveDeadNodes(outside.Finish());
  }
}

}  // namespace partita
