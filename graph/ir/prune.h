#ifndef PARTITA_GRAPH_IR_PRUNE_H_
#define PARTITA_GRAPH_IR_PRUNE_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/ir/graph.h"

namespace partita {

// For each node, whether it is a root, or a root or one of the values needs it.
std::vector<bool> FindNeeded(const Graph& graph, const std::vector<Value>& values,
                             absl::FunctionRef<bool(int node)> is_root);

// Removes the other nodes. No node that is kept, and no result, may need them.
Graph KeepOnly(Graph graph, const std::vector<bool>& is_kept);

// Keeps the roots, and what they and the results need.
Graph Prune(const Graph& graph, absl::FunctionRef<bool(int node)> is_root);

}  // namespace partita

#endif  // PARTITA_GRAPH_IR_PRUNE_H_
