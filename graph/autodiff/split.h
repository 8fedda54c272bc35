// Partitions a function and its gradient nodes into a forward and a backward function.

#ifndef PARTITA_GRAPH_AUTODIFF_SPLIT_H_
#define PARTITA_GRAPH_AUTODIFF_SPLIT_H_

#include <vector>

#include "graph/ir/graph.h"

namespace partita::autodiff {

// A function whose nodes are followed by those that compute its gradients. The seeds are further
// arguments after the function's own.
struct JointGraph {
  // The graph's results are still those of the original function.
  Graph graph;
  // How many of the nodes and of the arguments belong to the original function.
  int num_own_nodes = 0;
  int num_own_args = 0;
  std::vector<Value> gradients;
};

// The two halves of a differentiated function.
struct ForwardBackward {
  // Returns the function's results, and then the intermediates that it saves for `backward`.
  Graph forward;
  // Takes the passed arguments, the saved values and the seeds, and returns the gradients.
  Graph backward;
  // The function's arguments that `backward` takes from its caller.
  std::vector<int> passed;
  std::vector<DType> saved_types;
};

// Saves only the values that the gradients need. If they need an argument, it is saved too, unless
// `may_be_passed` allows the caller to pass it again.
ForwardBackward Split(const JointGraph& joint, const std::vector<bool>& may_be_passed);

// Follows a value back through any Identity nodes.
Value SourceOf(const Graph& graph, Value value);

}  // namespace partita::autodiff

#endif  // PARTITA_GRAPH_AUTODIFF_SPLIT_H_
