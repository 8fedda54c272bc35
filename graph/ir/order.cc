#include "graph/ir/order.h"

#include <algorithm>
#include <functional>
#include <queue>

#include "graph/ir/node_errors.h"

namespace partita {
namespace {

std::vector<int> Predecessors(const Node& node) {
  std::vector<int> nodes = node.control_inputs;
  for (const Value input : node.inputs) {
    if (!input.is_argument()) nodes.push_back(input.node);
  }
  return nodes;
}

// Names a node on the cycle. Every unsorted node has an unsorted predecessor, so walking back from
// any of them must visit some node twice.
absl::Status CycleError(const Graph& graph, const std::vector<int>& waiting_for) {
  const auto is_stuck = [&](int node) { return waiting_for[node] > 0; };
  int node = 0;
  while (!is_stuck(node)) ++node;
  std::vector<bool> visited(graph.nodes.size());
  while (!visited[node]) {
    visited[node] = true;
    const std::vector<int> before = Predecessors(graph.nodes[node]);
    node = *std::ranges::find_if(before, is_stuck);
  }
  return WithNodeContext(InvalidArgument("it is part of a cycle, and so waits for itself"),
                         graph.nodes[node]);
}

}  // namespace

absl::Status SortNodes(Graph& graph) {
  const int count = static_cast<int>(graph.nodes.size());
  std::vector<int> waiting_for(count);
  std::vector<std::vector<int>> successors(count);
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int node = 0; node < count; ++node) {
    for (const int before : Predecessors(graph.nodes[node])) {
      successors[before].push_back(node);
      ++waiting_for[node];
    }
    if (waiting_for[node] == 0) ready.push(node);
  }

  std::vector<int> position(count);
  int placed = 0;
  while (!ready.empty()) {
    const int node = ready.top();
    ready.pop();
    position[node] = placed++;
    for (const int after : successors[node]) {
      if (--waiting_for[after] == 0) ready.push(after);
    }
  }
  if (placed < count) return CycleError(graph, waiting_for);

  Renumber(graph, [&](int node) { return position[node]; });
  std::vector<Node> sorted(count);
  for (int node = 0; node < count; ++node) sorted[position[node]] = std::move(graph.nodes[node]);
  graph.nodes = std::move(sorted);
  return absl::OkStatus();
}

void Renumber(Graph& graph, absl::FunctionRef<int(int)> new_index) {
  const auto renumber = [&](std::vector<Value>& values) {
    for (Value& value : values) {
      if (!value.is_argument()) value.node = new_index(value.node);
    }
  };
  for (Node& node : graph.nodes) {
    renumber(node.inputs);
    for (int& control : node.control_inputs) control = new_index(control);
  }
  renumber(graph.results);
}

}  // namespace partita
