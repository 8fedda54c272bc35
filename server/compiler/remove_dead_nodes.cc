#include "graph/rewriter.h"
#include "server/compiler/passes.h"

namespace partita {

Graph RemoveDeadNodes(const Graph& graph) {
  std::vector<bool> is_live(graph.nodes.size());
  const auto use = [&](const std::vector<Value>& values) {
    for (const Value value : values) {
      if (!value.is_argument()) is_live[value.node] = true;
    }
  };
  use(graph.results);
  for (int index = static_cast<int>(graph.nodes.size()) - 1; index >= 0; --index) {
    const Node& node = graph.nodes[index];
    // Whether a function has effects is only its client's word.
    const bool matters = node.must_run || node.Is(kHasEffect) || node.def().RunsFunctions();
    if (matters && !node.Is(kConstant)) is_live[index] = true;
    if (is_live[index]) use(node.inputs);
  }
  Rewriter rewriter(graph);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (is_live[index]) rewriter.Keep(index);
  }
  return rewriter.Finish();
}

}  // namespace partita
