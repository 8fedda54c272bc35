#include "graph/ir/prune.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/passes/passes.h"

namespace partita {

Graph RelaxMustRun(Graph graph) {
  const std::vector<int> uses = CountUses(graph);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    Node& node = graph.nodes[index];
    const bool is_only_a_target = uses[index] == 1 && !node.Is(kReadsWholeVariable);
    if (node.must_run && !is_only_a_target && CannotFail(graph, node)) node.must_run = false;
  }
  return graph;
}

Graph RemoveDeadNodes(Graph graph) {
  const std::vector<bool> is_needed = FindNeeded(graph, graph.results, [&](int index) {
    const Node& node = graph.nodes[index];
    // A node that runs functions always stays, since the client's claim that a function is
    // stateless is not checked.
    const bool matters = node.must_run || node.Is(kHasEffect) || node.def().RunsFunctions();
    return matters && !node.Is(kConstant);
  });
  return KeepOnly(std::move(graph), is_needed);
}

}  // namespace partita
