#ifndef PARTITA_SERVER_STATE_TRANSACTION_CYCLE_COLLECTOR_H_
#define PARTITA_SERVER_STATE_TRANSACTION_CYCLE_COLLECTOR_H_

#include <condition_variable>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/state/transaction/cell.h"

namespace partita {

// Frees anonymous resources that only hold each other, by trial deletion: whatever has no more
// references than the watched cells' states account for, and is not reached from something that
// has, is garbage. So it needs no list of roots, and waits for no call.
//
// Its thread looks soon after a watched cell has changed, and goes on looking only while a cycle
// that is still in use exists. Thread-safe.
class CycleCollector {
 public:
  explicit CycleCollector(std::mutex& store_mutex) : store_mutex_(store_mutex) {}
  ~CycleCollector();

  // For anonymous cells whose new states may hold handles, once those no longer change.
  void Watch(std::span<const std::weak_ptr<Cell>> cells);

 private:
  // Says whether it found any cycle, in use or not.
  bool Collect();
  std::vector<std::shared_ptr<Cell>> WatchedCells();
  void Serve();

  std::mutex& store_mutex_;
  std::mutex mutex_;
  // Each weak pointer keeps its key from being used again.
  absl::flat_hash_map<const Cell*, std::weak_ptr<Cell>> watched_;
  bool has_news_ = false;
  bool is_stopping_ = false;
  std::condition_variable changed_;
  // Started with the first cell.
  std::thread thread_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_CYCLE_COLLECTOR_H_
