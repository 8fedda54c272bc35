#include "server/state/transaction/reference_graph.h"

namespace partita {

void ReferenceGraph::Add(const Reference& reference) {
  const auto [entry, is_new] =
      numbers_.try_emplace(reference.target, static_cast<int>(nodes_.size()));
  if (is_new) nodes_.push_back({.reference = reference});
  last_added_ = entry->second;
  if (holder_ == kCaller) {
    ++nodes_[last_added_].held_by_caller;
  } else {
    ++nodes_[last_added_].held_by_suspects;
    nodes_[holder_].targets.push_back(last_added_);
  }
}

bool ReferenceGraph::FindCycles() {
  for (holder_ = 0; holder_ < std::ssize(nodes_); ++holder_) {
    const Reference reference = nodes_[holder_].reference;
    reference.trace(reference.holder, *this);
  }
  for (const int cell : cells_) nodes_[cell].is_cell = true;

  // Nodes that no cycle leads to are cleared of suspicion, since reference counting frees them.
  std::vector<int> cleared;
  for (int node = 0; node < std::ssize(nodes_); ++node) {
    if (nodes_[node].held_by_suspects == 0) cleared.push_back(node);
  }
  for (size_t i = 0; i < cleared.size(); ++i) {
    for (const int target : nodes_[cleared[i]].targets) {
      if (--nodes_[target].held_by_suspects == 0) cleared.push_back(target);
    }
  }
  if (cleared.size() == nodes_.size()) return false;

  // Every cycle passes from a cell to its state, so without those edges the rest can be sorted.
  std::vector<int64_t> unsorted_holders(nodes_.size());
  for (size_t node = 0; node < nodes_.size(); ++node)
    unsorted_holders[node] = nodes_[node].held_by_suspects;
  const auto release_targets = [&](int node) {
    for (const int target : nodes_[node].targets) {
      if (--unsorted_holders[target] == 0) order_.push_back(target);
    }
  };
  for (const int cell : cells_) {
    if (nodes_[cell].held_by_suspects > 0) release_targets(cell);
  }
  for (size_t next = 0; next < order_.size();) {
    if (const int node = order_[next++]; !nodes_[node].is_cell) release_targets(node);
  }
  return true;
}

std::vector<int> ReferenceGraph::FindGarbage(absl::FunctionRef<bool(int)> has_changed) {
  std::vector<bool> is_live(nodes_.size());
  std::vector<int> pending;
  const auto mark = [&](int node) {
    if (!is_live[node]) pending.push_back(node);
    is_live[node] = true;
  };
  // Other threads may copy a reference out of an object and then drop the object. Since each
  // holder's count is read before its targets' counts, such a reference is seen in one place or the
  // other.
  for (const int node : order_) {
    const Node& suspect = nodes_[node];
    if (suspect.reference.count(suspect.reference.holder) !=
        suspect.held_by_caller + suspect.held_by_suspects)
      mark(node);
  }
  for (int cell = 0; cell < std::ssize(cells_); ++cell) {
    if (has_changed(cell) || nodes_[cells_[cell]].held_by_suspects == 0) mark(cells_[cell]);
  }
  while (!pending.empty()) {
    const int node = pending.back();
    pending.pop_back();
    for (const int target : nodes_[node].targets) mark(target);
  }
  std::vector<int> garbage;
  for (int cell = 0; cell < std::ssize(cells_); ++cell) {
    if (!is_live[cells_[cell]]) garbage.push_back(cell);
  }
  return garbage;
}

}  // namespace partita
