#ifndef PARTITA_SERVER_STATE_TRANSACTION_CELL_H_
#define PARTITA_SERVER_STATE_TRANSACTION_CELL_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "kernels/framework/resource_state.h"
#include "server/state/storage/durability.h"
#include "server/state/transaction/flush.h"
#include "server/state/transaction/lock_queue.h"
#include "server/state/transaction/ownership.h"
#include "tensor/elements.h"

namespace partita {

// The place of one resource: its name, its latest committed state and its lock. A cell exists while
// a handle points at it, with or without a state, so creating and deleting a resource are writes
// like any other.
class Cell final : public Resource {
 public:
  // A named cell. `shard_lease` is null unless replicas share the container.
  Cell(std::string container, std::string name, uint64_t commit, Durability durability,
       std::shared_ptr<ShardLease> shard_lease)
      : container_(std::move(container)),
        name_(std::move(name)),
        shard_lease_(std::move(shard_lease)),
        commit_(commit),
        durability_(durability) {}
  // An anonymous cell. `creator` identifies the transaction that gave it its initial state, and is
  // zero if it has none.
  Cell(std::string name, std::shared_ptr<const ResourceState> initial, uint64_t creator)
      : name_(std::move(name)), creator_(creator), state_(std::move(initial)) {}

  // "realm/name" (see Resolver). Empty for an anonymous resource.
  const std::string& container() const { return container_; }
  const std::string& name() const { return name_; }
  bool is_anonymous() const { return container_.empty(); }
  uint64_t creator() const { return creator_; }
  const std::shared_ptr<ShardLease>& shard_lease() const { return shard_lease_; }
  // Without the store's mutex, this is only a hint.
  Durability durability() const { return durability_; }

  // All that follows needs the store's mutex.

  // Null if the resource does not exist.
  const std::shared_ptr<const ResourceState>& state() const { return state_; }
  // The number of the commit that installed the state.
  uint64_t commit() const { return commit_; }
  // Returns the old state, so that the caller can free it after releasing the mutex.
  std::shared_ptr<const ResourceState> Install(std::shared_ptr<const ResourceState> state,
                                               uint64_t commit) {
    commit_ = commit;
    return std::exchange(state_, std::move(state));
  }

  LockQueue& lock() { return lock_; }
  void set_durability(Durability durability) { durability_ = durability; }

  // The bytes that the Quota has counted for the cell.
  int64_t charge() const { return charge_; }
  void set_charge(int64_t bytes) { charge_ = bytes; }

  // The flush whose failure would roll the state back, or null. See FlushQueue.
  const PendingFlush& unconfirmed() const { return unconfirmed_; }
  void set_unconfirmed(PendingFlush flush) { unconfirmed_ = std::move(flush); }

 private:
  const std::string container_;
  const std::string name_;
  const uint64_t creator_ = 0;
  const std::shared_ptr<ShardLease> shard_lease_;
  std::shared_ptr<const ResourceState> state_;
  uint64_t commit_ = 0;
  LockQueue lock_;
  std::atomic<Durability> durability_ = Durability::kOff;
  int64_t charge_ = 0;
  PendingFlush unconfirmed_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_CELL_H_
