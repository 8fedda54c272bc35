#ifndef PARTITA_SERVER_STATE_TRANSACTION_REFERENCE_GRAPH_H_
#define PARTITA_SERVER_STATE_TRANSACTION_REFERENCE_GRAPH_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "tensor/reference_tracer.h"

namespace partita {

// The graph on which the CycleCollector does trial deletion: the counted references among some
// cells, their states, and all that those hold. States never change, so the graph stays true except
// for which state a cell has.
class ReferenceGraph final : private ReferenceTracer {
 public:
  // The caller must keep both pointers, at the same address, for as long as the graph lives. Cells
  // are numbered in the order in which they are added, and all are added before FindCycles.
  template <typename Cell, typename State>
  void AddCell(const std::shared_ptr<Cell>& cell, const std::shared_ptr<State>& state) {
    AddShared(cell);
    cells_.push_back(last_added_);
    holder_ = last_added_;
    AddShared(state);
    holder_ = kCaller;
    AddShared(state);
  }

  // Returns whether there is any cycle. Only then may FindGarbage be called.
  bool FindCycles();
  // Returns the numbers of the cells that nothing outside the graph leads to. While it runs, no
  // thread may take a state out of a cell. A cell for which `has_changed` holds counts as live.
  std::vector<int> FindGarbage(absl::FunctionRef<bool(int)> has_changed);

 private:
  static constexpr int kCaller = -1;

  struct Node {
    Reference reference;
    // The node that each of its references points at.
    std::vector<int> targets;
    int64_t held_by_caller = 0;
    // The references from suspects, which are the nodes on a cycle or reachable from one.
    int64_t held_by_suspects = 0;
    bool is_cell = false;
  };

  void Add(const Reference& reference) override;

  std::vector<Node> nodes_;
  absl::flat_hash_map<const void*, int> numbers_;
  std::vector<int> cells_;
  // The suspects in topological order, except that a state may come before its cell.
  std::vector<int> order_;
  int holder_ = kCaller;
  int last_added_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_REFERENCE_GRAPH_H_
