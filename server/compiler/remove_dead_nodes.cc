#include "graph/prune.h"
#include "server/compiler/passes.h"

namespace partita {

Graph RemoveDeadNodes(const Graph& graph) {
  return Prune(graph, [&](int index) {
    const Node& node = graph.nodes[index];
    // Whether a function has effects is only its client's word.
    const bool matters = node.must_run || node.Is(kHasEffect) || node.def().RunsFunctions();
    return matters && !node.Is(kConstant);
  });
}

}  // namespace partita
