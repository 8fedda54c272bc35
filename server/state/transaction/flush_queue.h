#ifndef PARTITA_SERVER_STATE_TRANSACTION_FLUSH_QUEUE_H_
#define PARTITA_SERVER_STATE_TRANSACTION_FLUSH_QUEUE_H_

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/state/transaction/cell.h"
#include "server/state/transaction/quota.h"

namespace partita {

// The commits that are not yet on disk. The store's mutex guards it.
//
// A call is strict if it touches a sync resource, or one that a strict call has
// written and the disk has not confirmed. Strict calls are answered after the
// next flush, and are undone if it fails. What other calls wrote has been
// answered already, so it stays, and is written again later.
class FlushQueue {
 public:
  struct Change {
    std::shared_ptr<Cell> cell;
    // If not, the deltas lead from what is stored to the cell's state.
    bool is_whole = false;
    std::vector<std::shared_ptr<const ResourceDelta>> deltas;
    // Set when it is taken. Null if the resource was destroyed.
    std::shared_ptr<const ResourceState> state;
  };
  struct Undo {
    std::shared_ptr<Cell> cell;
    std::shared_ptr<const ResourceState> before;
  };
  // What one flush writes: a state of the store as of one commit.
  struct Batch {
    PendingFlush flush;
    std::vector<Change> changes;
    absl::flat_hash_map<const Cell*, Undo> undo;
    // The commit up to which it has the periodic changes too, or zero.
    uint64_t periodic_commit = 0;
  };

  // Why writes are refused, if they are.
  const absl::Status& failure() const { return failure_; }
  bool is_awaited() const { return is_awaited_; }
  bool has_periodic_changes() const { return !periodic_.empty(); }
  bool IsStored(const Cell& cell) const {
    return cell.durability_ != Durability::kPeriodic || cell.commit_ <= periodic_commit_;
  }

  // The cell has a new state. With no delta, it is to be written whole.
  void Add(const std::shared_ptr<Cell>& cell, std::shared_ptr<const ResourceDelta> delta);
  // For each cell that a strict call changes.
  void AddUndo(const std::shared_ptr<Cell>& cell,
               const std::shared_ptr<const ResourceState>& before);
  // For a cell whose container has left this replica. No strict call may be waiting for it.
  void Forget(const Cell& cell) {
    sync_.erase(&cell);
    periodic_.erase(&cell);
  }
  // The next flush, which is thereby due at once.
  PendingFlush Await(bool with_periodic_changes);

  // One batch at a time: Confirm or Fail must follow.
  Batch Take(bool with_periodic_changes, uint64_t last_commit);
  void Confirm(const Batch& batch);
  // Undoes the batch's strict calls and all since, as commit `commit`. Returns
  // the flush that those since were waiting for.
  PendingFlush Fail(Batch& batch, const absl::Status& failure, uint64_t commit, Quota& quota);

 private:
  using Changes = absl::flat_hash_map<const Cell*, Change>;

  Changes sync_;
  Changes periodic_;
  absl::flat_hash_map<const Cell*, Undo> undo_;
  PendingFlush next_flush_ = std::make_shared<Flush>(1);
  bool is_awaited_ = false;
  bool needs_periodic_changes_ = false;
  uint64_t periodic_commit_ = 0;
  absl::Status failure_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_FLUSH_QUEUE_H_
