// Linking turns stored nodes into the IR. It keeps only the nodes that the results need, checks
// them, and lowers them to one dialect: all attributes are filled in, every call is a
// StatefulPartitionedCall, there are no reference variables and no Switch or Merge, and the nodes
// are in program order.

#ifndef PARTITA_GRAPH_LINK_LINK_H_
#define PARTITA_GRAPH_LINK_LINK_H_

#include <string>
#include <utility>
#include <vector>

#include "graph/import/library.h"
#include "graph/ir/graph.h"

namespace partita {

// Selects a part of a top-level graph as Session.run does: a function from feeds to fetches, which
// also runs the targets.
struct SubgraphSpec {
  // A tensor is named `node` or `node:index`. Targets are the names of nodes.
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
  // The first tensor of each pair is used in place of the second.
  std::vector<std::pair<std::string, std::string>> connections;
  // Nodes that an earlier step of a partial run has run. Control edges from them are dropped.
  std::vector<std::string> finished;
};

// Resolves a tensor's name. Value::node of the result is an index into the stored graph.
absl::StatusOr<Value> FindTensor(const StoredGraph& graph, std::string_view name);

// Links a subgraph. If ops are missing, one error lists them all. The caller gives the dtypes of
// the feeds, because the op of a fed node may be unknown.
absl::StatusOr<Module> LinkSubgraph(const StoredGraph& graph, const SubgraphSpec& subgraph,
                                    const std::vector<DType>& feed_types,
                                    const FunctionLibrary& library, Allocator& allocator);

// Links the function that takes the last node's inputs and returns all of its outputs. This is how
// a single eager op runs.
absl::StatusOr<Module> LinkLastNode(const StoredGraph& graph, const std::vector<DType>& feed_types,
                                    const FunctionLibrary& library, Allocator& allocator);

// Checks only that the feeds, fetches and targets name nodes of the graph.
absl::Status CheckSubgraph(const StoredGraph& graph, const SubgraphSpec& subgraph);

// Links a function that has no attributes, and all that it can reach.
absl::StatusOr<Module> LinkFunction(const StoredFunction& function, const FunctionLibrary& library,
                                    Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_LINK_H_
