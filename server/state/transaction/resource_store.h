#ifndef PARTITA_SERVER_STATE_TRANSACTION_RESOURCE_STORE_H_
#define PARTITA_SERVER_STATE_TRANSACTION_RESOURCE_STORE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/state/storage/storage.h"
#include "server/state/transaction/cell_table.h"
#include "server/state/transaction/cycle_collector.h"
#include "server/state/transaction/local_shards.h"
#include "server/state/transaction/quota.h"

namespace partita {

// The in-memory database of every container's resources. They change through a Transaction, and a
// Journal writes them to storage. Thread-safe.
class ResourceStore {
 public:
  struct Listing {
    std::shared_ptr<Cell> cell;
    std::shared_ptr<const ResourceState> state;
  };
  using Match = ContainerMatch;

  std::shared_ptr<Cell> FindOrAdd(std::string_view container, std::string_view name) {
    return Lock()->FindOrAdd(container, name);
  }

  // Returns the resources that exist as of one commit, ordered by container and name. A replica
  // lists only the groups that it has; Transaction::List first acquires the one that it needs.
  std::vector<Listing> List(std::string_view container, Match match = Match::kExactly);

  Durability DurabilityOf(std::string_view container) { return Lock()->policy().Of(container); }
  // The containers whose durability has been set.
  std::vector<std::string> ConfiguredContainers();

  // Takes the store's mutex, for a transaction or the journal. It is held only for moments: to
  // queue for locks, to take a snapshot or to publish a commit.
  LockedCells Lock() { return cells_.Lock(); }

  LocalShards& shards() { return shards_; }
  Quota& quota() { return quota_; }
  CycleCollector& cycle_collector() { return cycle_collector_; }

  // Advances whenever states arrive that may belong with newer functions: by a WriteThrough, or
  // from another replica. It changes only under the mutex. See AccessPolicy::CheckEpoch.
  uint64_t epoch() const { return epoch_; }

  // The limits of the journal's storage. They are set before the first transaction.
  const StorageLimits& storage_limits() const { return storage_limits_; }
  void set_storage_limits(const StorageLimits& limits) { storage_limits_ = limits; }

 private:
  Quota quota_;
  std::atomic<uint64_t> epoch_ = 0;
  StorageLimits storage_limits_;
  Synchronized<CellTable> cells_{quota_, epoch_};
  LocalShards shards_{cells_};
  CycleCollector cycle_collector_{cells_};
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_RESOURCE_STORE_H_
