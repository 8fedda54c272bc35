#ifndef PARTITA_GRAPH_IR_ORDER_H_
#define PARTITA_GRAPH_IR_ORDER_H_

#include "absl/functional/function_ref.h"
#include "graph/ir/graph.h"

namespace partita {

// Puts the nodes in program order: after their data and control inputs, and
// otherwise as they stand. Fails on a cycle.
absl::Status SortNodes(Graph& graph);

// Changes every reference to a node, but moves none.
void Renumber(Graph& graph, absl::FunctionRef<int(int)> new_index);

}  // namespace partita

#endif  // PARTITA_GRAPH_IR_ORDER_H_
