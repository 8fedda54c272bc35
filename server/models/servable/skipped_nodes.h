#ifndef PARTITA_SERVER_MODELS_SERVABLE_SKIPPED_NODES_H_
#define PARTITA_SERVER_MODELS_SERVABLE_SKIPPED_NODES_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/link/link.h"

namespace partita {

// Returns the targets, with each NoOp that only groups other nodes replaced by those nodes.
std::vector<std::string> Ungroup(const StoredGraph& graph, const std::vector<std::string>& targets);

// Returns the variable nodes to which those targets assign whole values whenever they run.
std::set<int> FindAssigned(const StoredGraph& graph, const std::vector<std::string>& targets);

// Tracks the parts of a version that loading had to skip for lack of a file or an op, and the nodes
// that are unusable as a result. A version can then still serve the signatures that avoid them. It
// works on stored nodes, since the skipped parts may not link. Thread-safe once nothing more is
// being skipped.
class SkippedNodes {
 public:
  // The graph must outlive this object.
  SkippedNodes(const StoredGraph& graph, Allocator& allocator)
      : graph_(graph), allocator_(allocator) {}

  void SkipTensor(const std::string& tensor, const absl::Status& cause);
  // Marks each resource that the target could have set as unusable, except for those in
  // `set_later`.
  void SkipTarget(const std::string& target, const absl::Status& cause,
                  const std::set<int>& set_later = {});

  // Fails with FAILED_PRECONDITION and the cause, if the subgraph needs an unusable node.
  absl::Status Check(const SubgraphSpec& subgraph) const;
  const std::set<std::string>& causes() const { return causes_; }

 private:
  bool MayGiveResource(int node) const;

  const StoredGraph& graph_;
  Allocator& allocator_;
  std::set<std::string> causes_;
  // These point into `causes_`.
  std::map<int, const std::string*> cause_of_node_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVABLE_SKIPPED_NODES_H_
