#ifndef PARTITA_SERVER_STATE_TRANSACTION_RESOURCE_STORE_H_
#define PARTITA_SERVER_STATE_TRANSACTION_RESOURCE_STORE_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/state/resources/loaded_records.h"
#include "server/state/transaction/cell.h"
#include "server/state/transaction/cycle_collector.h"
#include "server/state/transaction/flush_queue.h"
#include "server/state/transaction/local_shards.h"
#include "server/state/transaction/quota.h"

namespace partita {

// Every container's resources. They change only through a Transaction, and a
// Journal stores them. Thread-safe.
class ResourceStore {
 public:
  struct Listing {
    std::shared_ptr<Cell> cell;
    std::shared_ptr<const ResourceState> state;
  };
  enum class Match : uint8_t { kExactly, kByPrefix };

  std::shared_ptr<Cell> FindOrAdd(std::string_view container, std::string_view name);

  // The resources that exist, as of one commit, ordered by container and name.
  // A replica lists only what it has; Transaction::List sees to that.
  std::vector<Listing> List(std::string_view container, Match match = Match::kExactly);

  Durability DurabilityOf(std::string_view container);
  // The containers whose durability has been set.
  std::vector<std::string> ConfiguredContainers();

  LocalShards& shards() { return shards_; }
  Quota& quota() { return quota_; }
  // It advances whenever states arrive that may belong with newer functions: by a WriteThrough, or
  // from another replica. See Permit::CheckEpoch.
  uint64_t epoch() const { return epoch_; }

 private:
  friend class LocalShards;
  friend class Journal;
  friend class Transaction;
  friend class WriteThrough;

  // What a call has seen, as far as its reply must wait for the disk. See FlushQueue.
  struct FlushDependency {
    bool is_strict = false;
    bool saw_unstored = false;
    PendingFlush pending_flush;
  };

  // Keeps the later flush, unless the one that is held has failed.
  static void WaitAlsoFor(const PendingFlush& flush, PendingFlush& pending_flush);

  // These need the mutex.
  std::shared_ptr<Cell> CellNamed(std::string_view container, std::string_view name);
  void Observe(const Cell& cell, FlushDependency& dependency);
  void AwaitFlush(FlushDependency& dependency);
  void SweepUnusedCells();
  std::vector<std::shared_ptr<Cell>> CellsOf(std::string_view container, Match match) const;
  // Sets a container's mode, or with none gives it that of its realm. Its cells stay as they are.
  void SetMode(const std::string& container, std::optional<Durability> mode);
  // Brings the container's cells in line with the policy.
  void ApplyPolicy(std::string_view container);
  // Takes the modes and the resources, into cells that no call can use yet.
  void Restore(const Contents& contents);

  // Held for moments only: to queue for locks, take a snapshot or publish a commit.
  std::mutex mutex_;
  uint64_t last_commit_ = 0;
  // It changes only under the mutex.
  std::atomic<uint64_t> epoch_ = 0;
  // The keys point into the cells.
  std::map<std::pair<std::string_view, std::string_view>, std::shared_ptr<Cell>> cells_;
  size_t sweep_at_size_ = 0;
  // The newest commit of any cell that has been swept.
  uint64_t swept_commit_ = 0;

  // With no journal, everything is off.
  DurabilityPolicy policy_;
  LocalShards shards_{*this};
  FlushQueue flush_queue_;
  Quota quota_;
  // Wakes the journal when the backlog is awaited, or gets its first periodic change.
  std::condition_variable backlog_changed_;
  CycleCollector cycles_{mutex_};
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_RESOURCE_STORE_H_
