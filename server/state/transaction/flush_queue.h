#ifndef PARTITA_SERVER_STATE_TRANSACTION_FLUSH_QUEUE_H_
#define PARTITA_SERVER_STATE_TRANSACTION_FLUSH_QUEUE_H_

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/state/transaction/cell.h"
#include "server/state/transaction/flush.h"
#include "server/state/transaction/quota.h"

namespace partita {

// The commits that are visible in memory but not yet in storage. The Journal writes them in batches
// (group commit). The store's mutex guards the queue.
//
// A call is strict if it touches a sync resource, or one that a strict call has written and storage
// has not yet confirmed. Strict calls are answered after the next flush, and are rolled back if it
// fails. Other calls have been answered already, so their changes stay, and are written again
// later.
class FlushQueue {
 public:
  // What a call has seen, which decides whether its reply must wait for a flush.
  struct Dependency {
    bool is_strict = false;
    // Whether it has seen or made a periodic change that is not yet stored.
    bool saw_unstored = false;
    PendingFlush pending_flush;
  };
  struct Change {
    std::shared_ptr<Cell> cell;
    // If false, the deltas lead from what is stored to the cell's state.
    bool is_whole = false;
    std::vector<std::shared_ptr<const ResourceDelta>> deltas;
    // Set by Take. Null if the resource was destroyed.
    std::shared_ptr<const ResourceState> state;
  };
  struct Undo {
    std::shared_ptr<Cell> cell;
    std::shared_ptr<const ResourceState> before;
  };
  // What one flush writes, which brings storage up to one commit.
  struct Batch {
    PendingFlush flush;
    std::vector<Change> changes;
    absl::flat_hash_map<const Cell*, Undo> undo;
    // The commit up to which the batch includes periodic changes, or zero if it has none.
    uint64_t periodic_commit = 0;
  };

  // Why writes are refused, if they are.
  const absl::Status& failure() const { return failure_; }
  // Whether a reply waits for the next flush, which is then due at once.
  bool is_awaited() const { return is_awaited_; }
  bool has_periodic_changes() const { return !periodic_.empty(); }
  // Notified when one of the three above may call for a flush.
  std::condition_variable& changed() { return changed_; }

  // Records that a call has seen the cell's state.
  void Observe(const Cell& cell, Dependency& dependency);
  // Makes the call's reply wait for the next flush.
  void AwaitNextFlush(Dependency& dependency);

  // Queues the cell's new state. With no delta, it is written whole.
  void Add(const std::shared_ptr<Cell>& cell, std::shared_ptr<const ResourceDelta> delta);
  // Keeps the state to restore if the next flush fails. For each cell that a strict call changes.
  void AddUndo(const std::shared_ptr<Cell>& cell,
               const std::shared_ptr<const ResourceState>& before);
  // For a cell whose container has left this replica. No strict call may be waiting for it.
  void Forget(const Cell& cell) {
    sync_.erase(&cell);
    periodic_.erase(&cell);
  }

  // Takes the next batch. Confirm or Fail must be called for it before another is taken.
  Batch Take(bool with_periodic_changes, uint64_t last_commit);
  void Confirm(const Batch& batch);
  // Rolls back the batch's strict calls and all later ones, as commit `commit`. Returns the flush
  // that the later ones were waiting for.
  PendingFlush Fail(Batch& batch, const absl::Status& failure, uint64_t commit, Quota& quota);

 private:
  using Changes = absl::flat_hash_map<const Cell*, Change>;

  Changes sync_;
  Changes periodic_;
  absl::flat_hash_map<const Cell*, Undo> undo_;
  PendingFlush next_flush_ = std::make_shared<Flush>(1);
  bool is_awaited_ = false;
  bool needs_periodic_changes_ = false;
  // The periodic changes up to this commit are stored.
  uint64_t periodic_commit_ = 0;
  absl::Status failure_;
  std::condition_variable changed_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_FLUSH_QUEUE_H_
