#ifndef PARTITA_SERVER_STATE_TRANSACTION_CELL_TABLE_H_
#define PARTITA_SERVER_STATE_TRANSACTION_CELL_TABLE_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/state/resources/loaded_records.h"
#include "server/state/transaction/cell.h"
#include "server/state/transaction/flush_queue.h"
#include "server/state/transaction/quota.h"
#include "server/state/transaction/synchronized.h"

namespace partita {

// Whether a container's name selects that container alone, or all whose names start with it.
enum class ContainerMatch : uint8_t { kExactly, kByPrefix };

// The store's shared state: the named cells, the commit counter, each container's durability, the
// groups' leases and the flush queue. It is not thread-safe, so it is reached only with the store's
// mutex held.
class CellTable {
 public:
  using Cells = std::vector<std::shared_ptr<Cell>>;
  // Collects replaced states, for the caller to free after it has released the mutex.
  using Discarded = std::vector<std::shared_ptr<const ResourceState>>;

  // Both belong to the store, since they are also read without its mutex.
  CellTable(Quota& quota, std::atomic<uint64_t>& epoch) : quota_(quota), epoch_(epoch) {}

  FlushQueue& flush_queue() { return flush_queue_; }
  ShardTable& shards() { return shards_; }

  std::shared_ptr<Cell> FindOrAdd(std::string_view container, std::string_view name);
  // Ordered by container and name.
  Cells CellsOf(std::string_view container, ContainerMatch match) const;
  // Looks at the cells of a group's containers, or with kRequestsPrefix, at those of its replies.
  bool AnyInGroup(std::string_view group, std::string_view prefix,
                  absl::FunctionRef<bool(const std::shared_ptr<Cell>&)> predicate) const;

  uint64_t last_commit() const { return last_commit_; }
  // Returns the number of a new commit, whose states must be installed before the mutex is
  // released.
  uint64_t NewCommit() { return ++last_commit_; }
  // Cell::Install, which also updates the quota.
  std::shared_ptr<const ResourceState> Install(Cell& cell,
                                               std::shared_ptr<const ResourceState> state,
                                               uint64_t commit);
  // Destroys the cells' resources in memory alone, as one commit.
  void Empty(std::span<const std::shared_ptr<Cell>> cells, Discarded& discarded);
  // See ResourceStore::epoch.
  void AdvanceEpoch() { ++epoch_; }

  const DurabilityPolicy& policy() const { return policy_; }
  // Must precede the first cell.
  void SetRealmModes(DurabilityPolicy::Modes modes) { policy_.by_realm = std::move(modes); }
  // Sets a container's durability, or with none, gives it that of its realm. A cell that was not
  // being stored is queued to be written whole.
  void ChangeMode(const std::string& container, std::optional<Durability> mode);

  // Installs what was read from storage, in cells that no call can use yet.
  void Restore(const LoadedRecords& contents);
  // Makes this replica the owner of the group, whose state becomes `contents`.
  void Adopt(ShardLease& shard_lease, int64_t token, const LoadedRecords& contents,
             Discarded& discarded);
  // Drops all that this replica has of the group, including changes that are not yet stored.
  void Evict(ShardLease& shard_lease, Discarded& discarded);

 private:
  Cells CellsOfGroup(std::string_view group, std::string_view prefix) const;
  // Changes the policy, and leaves the cells as they are.
  void SetMode(const std::string& container, std::optional<Durability> mode);
  void SweepUnusedCells();

  Quota& quota_;
  std::atomic<uint64_t>& epoch_;
  uint64_t last_commit_ = 0;
  // The keys point into the cells.
  std::map<std::pair<std::string_view, std::string_view>, std::shared_ptr<Cell>> cells_;
  size_t sweep_at_size_ = 0;
  // The newest commit of any cell that has been swept.
  uint64_t swept_commit_ = 0;
  // With no journal, every container is off.
  DurabilityPolicy policy_;
  ShardTable shards_;
  FlushQueue flush_queue_;
};

// Holds the store's mutex.
using LockedCells = Synchronized<CellTable>::Locked;

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_CELL_TABLE_H_
