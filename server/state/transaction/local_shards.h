#ifndef PARTITA_SERVER_STATE_TRANSACTION_LOCAL_SHARDS_H_
#define PARTITA_SERVER_STATE_TRANSACTION_LOCAL_SHARDS_H_

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/state/resources/loaded_records.h"
#include "server/state/transaction/cell.h"

namespace partita {

class ResourceStore;

// The part of a store that knows which groups of containers this replica has. The cells of the
// others are empty. Groups come and go through the Journal. Thread-safe.
class LocalShards {
 public:
  explicit LocalShards(ResourceStore& store) : store_(store) {}

  // Makes the store one replica's. It must precede the first cell.
  void ShareThrough(Ownership& ownership) { ownership_ = &ownership; }

  // Until then, no other replica can own what this one does.
  void set_lease_end(LeaseClock::Time end) { lease_end_ = end; }
  bool has_lease() const { return LeaseClock::Now() < lease_end_.load(); }

  // Whether or not the lease has run out.
  bool Owns(std::string_view group) { return TokenOf(group) != 0; }
  // Zero unless it owns the group.
  int64_t TokenOf(std::string_view group);
  std::vector<std::string> OwnedGroups();
  // Whether it has no resource but replies.
  bool IsEmpty(std::string_view group);
  // Whether a call that may write to it is running.
  bool IsInUse(std::string_view group);

  // Lets a container of another replica be read until `end`, with these changes. A null state is a
  // resource that has gone. False if the changes cannot be used, so that the next must be whole.
  bool UpdateCopy(const std::string& container, std::vector<Contents::Resource> changes,
                  bool is_whole, LeaseClock::Time end);
  // The same for a container that this replica owns, in case its lease runs out. False if it
  // does not own it.
  bool RenewOwnedCopy(const std::string& container, std::chrono::nanoseconds duration);
  // Nothing is read from it until it is next updated or vouched for.
  void ExpireCopy(const std::string& container);
  void DropCopy(const std::string& container);

 private:
  friend class Journal;
  friend class ResourceStore;
  friend class Transaction;
  friend class WriteThrough;

  // States that are freed once the store's mutex is released.
  using Discarded = std::vector<std::shared_ptr<const ResourceState>>;

  // These need the store's mutex.
  // Null if replicas do not share the container.
  std::shared_ptr<ShardLease> Of(std::string_view container);
  // Whether a call may use a container that it has seen since commit `snapshot`.
  bool Allows(const ShardLease& shard_lease, std::string_view container, bool takes_copy,
              uint64_t snapshot) const;
  static bool HasFreshCopy(const ShardLease& shard_lease, std::string_view container);
  std::vector<std::shared_ptr<Cell>> CellsOf(std::string_view group, std::string_view prefix) const;
  bool AnyCell(std::string_view group, std::string_view prefix,
               absl::FunctionRef<bool(const std::shared_ptr<Cell>&)> predicate) const;
  // Whether moving the group would lose something that is only in memory.
  bool HasUnstoredState(std::string_view group) const;
  void Adopt(ShardLease& shard_lease, int64_t token, const Contents& contents,
             Discarded& discarded);
  void Evict(ShardLease& shard_lease, Discarded& discarded);
  void Empty(std::span<const std::shared_ptr<Cell>> cells, Discarded& discarded);
  void Sweep();

  ResourceStore& store_;
  Ownership* ownership_ = nullptr;
  std::atomic<LeaseClock::Time> lease_end_{};
  // Guarded by the store's mutex.
  std::map<std::string, std::shared_ptr<ShardLease>, std::less<>> groups_;
  size_t sweep_at_size_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_LOCAL_SHARDS_H_
