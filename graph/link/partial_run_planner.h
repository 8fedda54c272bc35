// A cut that is run in several steps, in which each node still runs only once.

#ifndef PARTITA_GRAPH_LINK_PARTIAL_RUN_PLANNER_H_
#define PARTITA_GRAPH_LINK_PARTIAL_RUN_PLANNER_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/link/link.h"

namespace partita {

// Works on names alone. Each step is an ordinary cut that also fetches what later
// steps need, and is fed what earlier ones have fetched. Values inside TensorFlow
// 1's loops and branches cannot be fetched, so a later step computes them again.
class PartialRunPlanner {
 public:
  struct Step {
    // Its feeds are all that has been fed or fetched before and is needed, after
    // the step's own. Its fetches start with the step's own.
    Cut cut;
    // What each of the cut's feeds and fetches is. A Value's node is the stored graph's.
    std::vector<Value> feeds;
    std::vector<Value> fetches;
    // How many of each are the step's own.
    size_t num_own_feeds = 0;
    size_t num_own_fetches = 0;
    std::vector<int> nodes;
  };

  // The graph must outlive the cut, and may grow only between calls.
  static absl::StatusOr<PartialRunPlanner> Create(const StoredGraph& graph, const Cut& whole);

  // The step that leaves no feed or fetch over also runs the targets.
  absl::StatusOr<Step> Plan(const std::vector<std::string>& feeds,
                            const std::vector<std::string>& fetches) const;
  // After the step has succeeded.
  void Advance(const Step& step);
  bool is_finished() const { return unfed_.empty() && unfetched_.empty(); }

 private:
  struct NodeInfo {
    // A control input has the index kControl.
    std::vector<Value> inputs;
    // Positive inside TensorFlow 1's loops and branches.
    int depth = 0;
    bool has_run = false;
    // Whether its outputs are kept once it has run, so that it need not run again.
    bool is_kept = false;
  };
  static constexpr int kControl = -1;

  explicit PartialRunPlanner(const StoredGraph& graph) : graph_(&graph) {}

  absl::Status CollectNodes(std::vector<int> roots);
  absl::Status AddNode(int node);
  void MeasureDepth(int node);
  absl::Status FindNodesToRun(std::vector<Value> wanted, Step& step) const;
  void AddFetchesForLater(Step& step) const;
  std::string NameOf(Value tensor) const;

  const StoredGraph* graph_;
  std::map<int, NodeInfo> nodes_;
  std::set<Value> feeds_;
  std::set<Value> unfed_;
  std::set<Value> unfetched_;
  std::vector<Value> targets_;
};

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_PARTIAL_RUN_PLANNER_H_
