// From stored nodes to the IR. Linking keeps only what the results need, checks
// it, and leaves one dialect: attributes complete, every call a
// StatefulPartitionedCall, no reference variables, no Switch or Merge, nodes in program order.

#ifndef PARTITA_GRAPH_LINK_LINK_H_
#define PARTITA_GRAPH_LINK_LINK_H_

#include <string>
#include <utility>
#include <vector>

#include "graph/import/library.h"
#include "graph/ir/graph.h"

namespace partita {

// A part of a session's graph, as a function from its feeds to its fetches.
struct Cut {
  // Tensors are `node` or `node:index`; targets are nodes.
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
  // The first tensor of each pair is used in place of the second.
  std::vector<std::pair<std::string, std::string>> connections;
  // Nodes that have run before, and so are not waited for.
  std::vector<std::string> finished;
};

// The Value's node is an index into the stored graph.
absl::StatusOr<Value> FindTensor(const StoredGraph& graph, std::string_view name);

// One refusal lists every op that the part needs and Partita lacks. The feeds'
// dtypes are given because a fed node's op need not be known.
absl::StatusOr<Module> LinkCut(const StoredGraph& graph, const Cut& cut,
                               const std::vector<DType>& feed_types, const FunctionLibrary& library,
                               Allocator& allocator);

// The function that takes the last node's inputs and gives all of its outputs.
absl::StatusOr<Module> LinkLastNode(const StoredGraph& graph, const std::vector<DType>& feed_types,
                                    const FunctionLibrary& library, Allocator& allocator);

// Checks the names alone.
absl::Status CheckCut(const StoredGraph& graph, const Cut& cut);

absl::StatusOr<Module> LinkFunction(const StoredFunction& function, const FunctionLibrary& library,
                                    Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_LINK_H_
