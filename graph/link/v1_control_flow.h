// Lowers TensorFlow 1's dataflow control ops (Switch, Merge, Enter, Exit and NextIteration) to the
// structured If and While.

#ifndef PARTITA_GRAPH_LINK_V1_CONTROL_FLOW_H_
#define PARTITA_GRAPH_LINK_V1_CONTROL_FLOW_H_

#include <map>

#include "graph/link/instantiator.h"

namespace partita {

// Maps each Merge at the head of a loop to its NextIteration. Nodes are identified by their
// origins, which survive sorting and rewriting.
using BackEdges = std::map<const Origin*, const Origin*>;

bool HasDataflowOps(const Graph& graph);

// Removes the back edges of loops, so that the nodes can be sorted.
BackEdges CutBackEdges(Graph& graph);

// The nodes must be sorted, and still have their control inputs.
absl::StatusOr<Graph> LowerDataflow(const Graph& graph, const BackEdges& back_edges,
                                    Instantiator& instantiator);

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_V1_CONTROL_FLOW_H_
