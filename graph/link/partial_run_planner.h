// TensorFlow's partial runs, in which a subgraph is fed and fetched over several steps, and each
// node still runs only once.

#ifndef PARTITA_GRAPH_LINK_PARTIAL_RUN_PLANNER_H_
#define PARTITA_GRAPH_LINK_PARTIAL_RUN_PLANNER_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/link/link.h"

namespace partita {

// Splits a partial run into ordinary runs, without linking anything. Each step also fetches the
// values that later steps will need, and is fed those that earlier steps have fetched. Values
// inside TensorFlow 1's loops and branches cannot be fetched, so a later step computes them again.
class PartialRunPlanner {
 public:
  struct Step {
    // The feeds are those that the client gives in this step, and then the values from earlier
    // steps that it needs. The fetches likewise start with those that the client asks for.
    SubgraphSpec subgraph;
    // The same feeds and fetches as values, whose nodes are indices into the stored graph.
    std::vector<Value> feeds;
    std::vector<Value> fetches;
    // How many of the feeds and of the fetches are the client's own.
    size_t num_own_feeds = 0;
    size_t num_own_fetches = 0;
    // The nodes that the step runs, in ascending order.
    std::vector<int> nodes;
  };

  // The graph must outlive the planner, and may grow only between calls of its methods.
  static absl::StatusOr<PartialRunPlanner> Create(const StoredGraph& graph,
                                                  const SubgraphSpec& whole);

  // Plans the next step. The one that uses up the last feeds and fetches also runs the targets.
  absl::StatusOr<Step> Plan(const std::vector<std::string>& feeds,
                            const std::vector<std::string>& fetches) const;
  // Records that the step has succeeded.
  void Advance(const Step& step);
  bool is_finished() const { return unfed_.empty() && unfetched_.empty(); }

 private:
  struct NodeInfo {
    // A control input has the index kControl.
    std::vector<Value> inputs;
    // The nesting depth, which is positive inside TensorFlow 1's loops and branches.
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
