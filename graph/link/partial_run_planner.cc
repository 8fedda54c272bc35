#include "graph/link/partial_run_planner.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "kernels/ops/all_ops.h"

namespace partita {
namespace {

std::string_view FlowOp(const StoredNode& node) { return absl::StripPrefix(node.op(), "Ref"); }

// Whether the op returns the same every time and costs nothing, so that any step may run it again.
bool IsRepeatable(const OpDef* def) {
  if (def == nullptr) return false;
  return def->Is(kConstant) || (def->Is(kNamesResource) && def->outputs[0].is_ref);
}

// Resolves the names, and checks that each is in `pending` and is named only once.
absl::StatusOr<std::vector<Value>> TakePending(const StoredGraph& graph,
                                               const std::vector<std::string>& names,
                                               std::string_view role, std::set<Value> pending) {
  std::vector<Value> tensors;
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(tensors.emplace_back(), FindTensor(graph, name));
    if (pending.erase(tensors.back()) == 0) {
      return InvalidArgument("'", name, "' was not set up as a ", role,
                             " of this partial run, or has been used already");
    }
  }
  return tensors;
}

}  // namespace

absl::StatusOr<PartialRunPlanner> PartialRunPlanner::Create(const StoredGraph& graph,
                                                            const SubgraphSpec& whole) {
  PartialRunPlanner planner(graph);
  std::vector<int> roots;
  for (const std::string& name : whole.feeds) {
    ASSIGN_OR_RETURN(const Value tensor, FindTensor(graph, name));
    planner.feeds_.insert(tensor);
  }
  for (const std::string& name : whole.fetches) {
    ASSIGN_OR_RETURN(const Value tensor, FindTensor(graph, name));
    planner.unfetched_.insert(tensor);
    if (!planner.feeds_.contains(tensor)) roots.push_back(tensor.node);
  }
  for (const std::string& name : whole.targets) {
    ASSIGN_OR_RETURN(const Value tensor, FindTensor(graph, name));
    planner.targets_.push_back({.node = tensor.node, .index = kControl});
    roots.push_back(tensor.node);
  }
  planner.unfed_ = planner.feeds_;
  RETURN_IF_ERROR(planner.CollectNodes(std::move(roots)));
  return planner;
}

absl::Status PartialRunPlanner::AddNode(int node) {
  std::vector<Value>& inputs = nodes_[node].inputs;
  for (std::string_view name : graph_->node(node).inputs()) {
    const bool is_control = absl::ConsumePrefix(&name, "^");
    ASSIGN_OR_RETURN(Value input, FindTensor(*graph_, name));
    // Waiting for a fed placeholder is waiting for its feed.
    const bool is_fed = feeds_.contains(input) && graph_->node(input.node).inputs().empty();
    if (is_control && !is_fed) input.index = kControl;
    inputs.push_back(input);
  }
  return absl::OkStatus();
}

// Finds all the nodes that the roots need. The search is depth first, so each node's depth is
// computed after those of its inputs. The back edges of loops are followed last.
absl::Status PartialRunPlanner::CollectNodes(std::vector<int> roots) {
  std::vector<std::pair<int, size_t>> path;
  const auto enter = [&](int node) {
    if (nodes_.contains(node)) return absl::OkStatus();
    path.emplace_back(node, 0);
    return AddNode(node);
  };
  for (size_t next = 0; next < roots.size(); ++next) {
    RETURN_IF_ERROR(enter(roots[next]));
    while (!path.empty()) {
      const int node = path.back().first;
      const size_t position = path.back().second++;
      if (position == nodes_[node].inputs.size()) {
        MeasureDepth(node);
        path.pop_back();
        continue;
      }
      const Value input = nodes_[node].inputs[position];
      if (feeds_.contains(input)) continue;
      if (FlowOp(graph_->node(input.node)) == "NextIteration") {
        roots.push_back(input.node);
      } else {
        RETURN_IF_ERROR(enter(input.node));
      }
    }
  }
  return absl::OkStatus();
}

// A Switch enters a branch and a Merge leaves it. A loop adds two levels, by its Enter and its
// Switch, and its Exit removes both. The Merge at the head of a loop changes nothing.
void PartialRunPlanner::MeasureDepth(int node) {
  NodeInfo& info = nodes_[node];
  bool heads_loop = false;
  for (const Value input : info.inputs) {
    const auto source = nodes_.find(input.node);
    if (FlowOp(graph_->node(input.node)) == "NextIteration") {
      heads_loop = true;
    } else if (source != nodes_.end() && !feeds_.contains(input)) {
      info.depth = std::max(info.depth, source->second.depth);
    }
  }
  const std::string_view op = FlowOp(graph_->node(node));
  if (op == "Switch" || op == "Enter") info.depth += 1;
  if (op == "Merge" && !heads_loop) info.depth -= 1;
  if (op == "Exit") info.depth -= 2;
  info.is_kept = info.depth <= 0 && !IsRepeatable(AllOps().Find(graph_->node(node).op()));
}

std::string PartialRunPlanner::NameOf(Value tensor) const {
  return absl::StrCat(graph_->node(tensor.node).name(), ":", tensor.index);
}

absl::Status PartialRunPlanner::FindNodesToRun(std::vector<Value> wanted, Step& step) const {
  std::set<Value> known(step.feeds.begin(), step.feeds.end());
  std::set<int> running;
  while (!wanted.empty()) {
    const Value tensor = wanted.back();
    wanted.pop_back();
    if (!known.insert(tensor).second) continue;
    if (unfed_.contains(tensor))
      return InvalidArgument("the fetches need '", NameOf(tensor), "', which has not been fed yet");
    if (feeds_.contains(tensor)) {
      step.feeds.push_back(tensor);
      continue;
    }
    const NodeInfo& info = nodes_.at(tensor.node);
    const StoredNode& node = graph_->node(tensor.node);
    if (info.has_run && info.is_kept) {
      if (tensor.index == kControl) step.subgraph.finished.push_back(node.name());
      if (tensor.index != kControl) step.feeds.push_back(tensor);
      continue;
    }
    const OpDef* def = AllOps().Find(node.op());
    if (info.has_run && !IsRepeatable(def) && (def == nullptr || def->Is(kStateful))) {
      return Unimplemented("node '", node.name(),
                           "' is stateful and inside a TensorFlow 1 loop or ",
                           "branch, so it cannot serve two steps of a partial run");
    }
    if (running.insert(tensor.node).second)
      wanted.insert(wanted.end(), info.inputs.begin(), info.inputs.end());
  }
  step.nodes.assign(running.begin(), running.end());
  return absl::OkStatus();
}

void PartialRunPlanner::AddFetchesForLater(Step& step) const {
  const auto runs_now = [&](int node) { return std::ranges::binary_search(step.nodes, node); };
  std::set<Value> needed = unfetched_;
  for (const auto& [node, info] : nodes_) {
    const bool is_over = info.is_kept && (info.has_run || runs_now(node));
    if (!is_over) needed.insert(info.inputs.begin(), info.inputs.end());
  }
  for (const Value tensor : step.fetches) needed.erase(tensor);
  for (const Value tensor : needed) {
    if (tensor.index == kControl || feeds_.contains(tensor)) continue;
    if (runs_now(tensor.node) && nodes_.at(tensor.node).is_kept) step.fetches.push_back(tensor);
  }
}

absl::StatusOr<PartialRunPlanner::Step> PartialRunPlanner::Plan(
    const std::vector<std::string>& feeds, const std::vector<std::string>& fetches) const {
  Step step{.num_own_feeds = feeds.size(), .num_own_fetches = fetches.size()};
  ASSIGN_OR_RETURN(step.feeds, TakePending(*graph_, feeds, "feed", unfed_));
  ASSIGN_OR_RETURN(step.fetches, TakePending(*graph_, fetches, "fetch", unfetched_));
  std::vector<Value> wanted = step.fetches;
  const bool is_last = feeds.size() == unfed_.size() && fetches.size() == unfetched_.size();
  for (const Value target : targets_) {
    if (!is_last) break;
    wanted.push_back(target);
    step.subgraph.targets.push_back(graph_->node(target.node).name());
  }
  RETURN_IF_ERROR(FindNodesToRun(std::move(wanted), step));
  if (!is_last) AddFetchesForLater(step);
  for (const Value tensor : step.feeds) step.subgraph.feeds.push_back(NameOf(tensor));
  for (const Value tensor : step.fetches) step.subgraph.fetches.push_back(NameOf(tensor));
  return step;
}

void PartialRunPlanner::Advance(const Step& step) {
  for (size_t i = 0; i < step.num_own_feeds; ++i) unfed_.erase(step.feeds[i]);
  for (size_t i = 0; i < step.num_own_fetches; ++i) unfetched_.erase(step.fetches[i]);
  for (const int node : step.nodes) nodes_.at(node).has_run = true;
}

}  // namespace partita
