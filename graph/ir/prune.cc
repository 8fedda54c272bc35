#include "graph/ir/prune.h"

#include "graph/ir/order.h"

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

Graph KeepOnly(Graph graph, const std::vector<bool>& is_kept) {
  std::vector<int> new_index(graph.nodes.size());
  int count = 0;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (!is_kept[index]) continue;
    if (count != index) graph.nodes[count] = std::move(graph.nodes[index]);
    graph.nodes[count].control_inputs.clear();
    new_index[index] = count++;
  }
  graph.nodes.resize(count);
  Renumber(graph, [&](int node) { return new_index[node]; });
  return graph;
}

Graph Prune(const Graph& graph, absl::FunctionRef<bool(int node)> is_root) {
  return KeepOnly(graph, FindNeeded(graph, graph.results, is_root));
}

}  // namespace partita
