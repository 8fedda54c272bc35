#include "graph/prune.h"

#include "graph/rewriter.h"

namespace partita {

std::vector<bool> FindNeeded(const Graph& graph, const std::vector<Value>& values,
                             absl::FunctionRef<bool(int node)> is_root) {
  std::vector<bool> is_needed(graph.nodes.size());
  const auto use = [&](const std::vector<Value>& used) {
    for (const Value value : used) {
      if (!value.is_argument()) is_needed[value.node] = true;
    }
  };
  use(values);
  for (int index = static_cast<int>(graph.nodes.size()) - 1; index >= 0; --index) {
    if (is_root(index)) is_needed[index] = true;
    if (is_needed[index]) use(graph.nodes[index].inputs);
  }
  return is_needed;
}

Graph Prune(const Graph& graph, absl::FunctionRef<bool(int node)> is_root) {
  const std::vector<bool> is_needed = FindNeeded(graph, graph.results, is_root);
  Rewriter rewriter(graph);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (is_needed[index]) rewriter.Keep(index);
  }
  return rewriter.Finish();
}

}  // namespace partita
