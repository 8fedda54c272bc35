#ifndef PARTITA_GRAPH_AUTODIFF_SPLIT_H_
#define PARTITA_GRAPH_AUTODIFF_SPLIT_H_

#include <vector>

#include "graph/ir/graph.h"

namespace partita::autodiff {

// A function, followed by the nodes that compute its gradients. Those take more
// arguments, the seeds, after the function's own.
struct JointGraph {
  // Its results are still the function's.
  Graph graph;
  int num_own_nodes = 0;
  int num_own_args = 0;
  std::vector<Value> gradients;
};

struct ForwardBackward {
  // Gives the function's results, and then the values that it saves.
  Graph forward;
  // From the passed arguments, the saved values and the seeds, to the gradients.
  Graph backward;
  // The function's arguments that `backward` takes from its caller.
  std::vector<int> passed;
  std::vector<DType> saved_types;
};

// Saves only what the gradients need. An argument that they need is saved too,
// unless it `may_be_passed`.
ForwardBackward Split(const JointGraph& joint, const std::vector<bool>& may_be_passed);

// Where the value comes from, past any identities.
Value SourceOf(const Graph& graph, Value value);

}  // namespace partita::autodiff

#endif  // PARTITA_GRAPH_AUTODIFF_SPLIT_H_
