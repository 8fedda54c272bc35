#include "server/compiler/pipeline.h"

#include <set>

#include "graph/blame.h"

namespace partita {
namespace {

std::vector<Value> FindVariablesRead(const Graph& graph) {
  std::set<Value> handles;
  for (const Node& node : graph.nodes) {
    if (!node.Is(kReadsWholeVariable)) continue;
    const Value handle = node.inputs[0];
    if (handle.is_argument() || graph.ConstantOf(handle) != nullptr) handles.insert(handle);
  }
  return {handles.begin(), handles.end()};
}

}  // namespace

absl::StatusOr<Compiled> Compile(const Module& module, const Target& target) {
  ASSIGN_OR_RETURN(Module inlined, InlineCalls(module));
  Compiled compiled;
  for (Graph& graph : inlined.functions) {
    // Before any node is folded away, so that a missing device is always an error.
    for (const Node& node : graph.nodes) RETURN_IF_ERROR(Blame(Place(node, target).status(), node));
    graph = RemoveIdentities(graph);
    ASSIGN_OR_RETURN(graph, ResolveHandles(graph, *target.resolver));
    ASSIGN_OR_RETURN(graph, GatherFromVariables(RemoveDeadNodes(graph)));
    graph = RemoveDeadNodes(FoldConstants(graph, target.default_device()));
    ASSIGN_OR_RETURN(compiled.program.plans.emplace_back(), MakePlan(graph, target));
  }
  compiled.footprint = FindFootprint(inlined);
  compiled.entry = std::move(inlined.functions[0]);
  compiled.variables_read = FindVariablesRead(compiled.entry);
  return compiled;
}

absl::StatusOr<Program> Specialize(const Compiled& generic, std::vector<Shape> arg_shapes,
                                   VariableShapes variables, const Target& target) {
  Graph graph = generic.entry;
  graph.arg_shapes.assign(arg_shapes.begin(), arg_shapes.end());
  graph = RemoveDeadNodes(FoldConstants(graph, target.default_device(), std::move(variables)));
  Program program = generic.program;
  ASSIGN_OR_RETURN(program.plans[0], MakePlan(graph, target));
  return program;
}

}  // namespace partita
