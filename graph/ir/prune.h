// Dead code elimination.

#ifndef PARTITA_GRAPH_IR_PRUNE_H_
#define PARTITA_GRAPH_IR_PRUNE_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/ir/graph.h"

namespace partita {

// Marks the live nodes: the roots, and all that the roots or `values` depend on.
std::vector<bool> FindNeeded(const Graph& graph, const std::vector<Value>& values,
                             absl::FunctionRef<bool(int node)> is_root);

// Removes the nodes that are not marked. No kept node and no result may use a removed one.
Graph KeepOnly(Graph graph, const std::vector<bool>& is_kept);

// Keeps only the roots and the nodes that they or the results depend on.
Graph Prune(const Graph& graph, absl::FunctionRef<bool(int node)> is_root);

}  // namespace partita

#endif  // PARTITA_GRAPH_IR_PRUNE_H_
