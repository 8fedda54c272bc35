#ifndef PARTITA_SERVER_STATE_TRANSACTION_CYCLE_COLLECTOR_H_
#define PARTITA_SERVER_STATE_TRANSACTION_CYCLE_COLLECTOR_H_

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/device/worker.h"
#include "server/state/transaction/cell_table.h"

namespace partita {

// Frees anonymous resources that only hold each other, by trial deletion. An object is live if it
// has more references than the watched cells' states account for, or is reachable from one that
// has. The rest is garbage. So the collector needs no list of roots, and waits for no call.
//
// Its thread makes a pass soon after a watched cell has changed, and repeats that only while a
// cycle exists that is still in use. Thread-safe.
class CycleCollector {
 public:
  explicit CycleCollector(Synchronized<CellTable>& cells) : cells_(cells) {}
  ~CycleCollector();

  // Takes anonymous cells whose new states may hold handles, once those states no longer change.
  void Watch(std::span<const std::weak_ptr<Cell>> cells);

 private:
  Worker::Rest CollectIfDue();
  // Makes one pass. Returns whether it found any cycle, in use or not.
  bool Collect();
  std::vector<std::shared_ptr<Cell>> WatchedCells();

  // Only its mutex is used, which guards the states of anonymous cells too.
  Synchronized<CellTable>& cells_;
  std::mutex mutex_;
  // Each weak pointer keeps the address that is its key from being reused.
  absl::flat_hash_map<const Cell*, std::weak_ptr<Cell>> watched_;
  // The worker starts with the first cell.
  bool is_started_ = false;
  // Whether the worker has been woken since its last pass began.
  std::atomic<bool> is_woken_ = false;
  // Only the worker uses it.
  std::chrono::steady_clock::time_point earliest_pass_;
  Worker worker_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_CYCLE_COLLECTOR_H_
