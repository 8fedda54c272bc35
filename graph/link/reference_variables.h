#ifndef PARTITA_GRAPH_LINK_REFERENCE_VARIABLES_H_
#define PARTITA_GRAPH_LINK_REFERENCE_VARIABLES_H_

#include "graph/ir/graph.h"

namespace partita {

// Turns TensorFlow 1's reference variables into resource variables. A reference becomes a handle,
// which is read just before each node that needs its value. The nodes must be sorted and still have
// their control inputs, which the result keeps.
absl::StatusOr<Graph> LowerReferenceVariables(const Graph& graph);

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_REFERENCE_VARIABLES_H_
