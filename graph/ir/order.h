#ifndef PARTITA_GRAPH_IR_ORDER_H_
#define PARTITA_GRAPH_IR_ORDER_H_

#include "absl/functional/function_ref.h"
#include "graph/ir/graph.h"

namespace partita {

// Sorts the nodes topologically into program order: each comes after its data and control inputs,
// and ties keep their present order. Fails if there is a cycle.
absl::Status SortNodes(Graph& graph);

// Maps the node index in every input, control input and result. The nodes themselves do not move.
void Renumber(Graph& graph, absl::FunctionRef<int(int)> new_index);

}  // namespace partita

#endif  // PARTITA_GRAPH_IR_ORDER_H_
