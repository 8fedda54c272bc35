#ifndef PARTITA_SERVER_MODELS_SERVABLE_SKIPPED_NODES_H_
#define PARTITA_SERVER_MODELS_SERVABLE_SKIPPED_NODES_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/link/link.h"

namespace partita {

// The nodes that the targets stand for, with each group of nodes replaced by its members.
std::vector<std::string> Ungroup(const StoredGraph& graph, const std::vector<std::string>& targets);

// The variables, as nodes, to which those targets assign whole values whenever they run.
std::set<int> FindAssigned(const StoredGraph& graph, const std::vector<std::string>& targets);

// What loading has to leave out of a version, for want of a file or an op, and the nodes that are
// then not to be used. It works on stored nodes, since what it leaves out may not link.
// Thread-safe once nothing more is left out.
class SkippedNodes {
 public:
  // The graph must outlive it.
  SkippedNodes(const StoredGraph& graph, Allocator& allocator)
      : graph_(graph), allocator_(allocator) {}

  void SkipTensor(const std::string& tensor, const absl::Status& cause);
  // Each resource that the target could have set is then of no use, but for those `set_later`.
  void SkipTarget(const std::string& target, const absl::Status& cause,
                  const std::set<int>& set_later = {});

  // Fails with FAILED_PRECONDITION and the cause, if the cut needs what was left out.
  absl::Status Check(const Cut& cut) const;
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
