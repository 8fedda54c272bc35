#ifndef PARTITA_SERVER_STATE_TRANSACTION_REFERENCE_GRAPH_H_
#define PARTITA_SERVER_STATE_TRANSACTION_REFERENCE_GRAPH_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "tensor/reference_tracer.h"

namespace partita {

// The counted references among some cells, their states, and all that those states hold. States
// and what they hold never change, so the graph stays true but for which state a cell has.
class ReferenceGraph final : private ReferenceTracer {
 public:
  // The caller keeps one reference to each, where it is, for as long as the graph lives. Cells are
  // numbered in the order in which they are added, and all are added before FindCycles.
  template <typename Cell, typename State>
  void AddCell(const std::shared_ptr<Cell>& cell, const std::shared_ptr<State>& state) {
    AddShared(cell);
    cells_.push_back(last_added_);
    holder_ = last_added_;
    AddShared(state);
    holder_ = kCaller;
    AddShared(state);
  }

  // Says whether there are any. If so, the next may be called.
  bool FindCycles();
  // Those of the cells that nothing outside leads to. While it runs, nobody may get a state out of
  // a cell. A cell for which `has_changed` holds counts as in use.
  std::vector<int> FindGarbage(absl::FunctionRef<bool(int)> has_changed);

 private:
  static constexpr int kCaller = -1;

  struct Node {
    Reference reference;
    // One for each reference that it holds.
    std::vector<int> targets;
    int64_t held_by_caller = 0;
    // The references from nodes that are on a cycle, or that one leads to.
    int64_t held_by_suspects = 0;
    bool is_cell = false;
  };

  void Add(const Reference& reference) override;

  std::vector<Node> nodes_;
  absl::flat_hash_map<const void*, int> numbers_;
  std::vector<int> cells_;
  // The suspects, each after those that hold it, except that a state may come before its cell.
  std::vector<int> order_;
  int holder_ = kCaller;
  int last_added_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_REFERENCE_GRAPH_H_
