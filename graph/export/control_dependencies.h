#ifndef PARTITA_GRAPH_EXPORT_CONTROL_DEPENDENCIES_H_
#define PARTITA_GRAPH_EXPORT_CONTROL_DEPENDENCIES_H_

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "graph/ir/graph.h"

namespace partita {

// Finds the control edges that keep a graph's stateful nodes in program order, as tf.function's
// automatic control dependencies do. As there, handles that are different values count as different
// resources.
class ControlDependencyTracker {
 public:
  explicit ControlDependencyTracker(const Graph& graph) : graph_(graph) {}

  // Must be called for each stateful node in order. Returns the nodes that this one must wait for.
  std::set<int> Add(int node, bool has_effect);

 private:
  struct History {
    std::optional<int> write;
    std::vector<int> reads_since;
  };

  static void Access(History& history, int node, bool writes, std::set<int>& earlier);

  const Graph& graph_;
  std::map<Value, History> resources_;
  // For effects that touch no resource, such as assertions and prints.
  History other_effects_;
};

}  // namespace partita

#endif  // PARTITA_GRAPH_EXPORT_CONTROL_DEPENDENCIES_H_
