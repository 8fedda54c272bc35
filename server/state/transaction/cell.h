#ifndef PARTITA_SERVER_STATE_TRANSACTION_CELL_H_
#define PARTITA_SERVER_STATE_TRANSACTION_CELL_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "kernels/framework/resource_state.h"
#include "server/state/storage/durability.h"
#include "server/state/transaction/lock_queue.h"
#include "server/state/transaction/ownership.h"
#include "tensor/elements.h"

namespace partita {

// A name that a resource may have. It exists while a handle points at it, with
// or without a value, so creating and deleting are writes like any other.
class Cell final : public Resource {
 public:
  Cell(std::string container, std::string name)
      : container_(std::move(container)), name_(std::move(name)) {}

  // "realm/name" (see Resolver). Empty for an anonymous resource.
  const std::string& container() const { return container_; }
  const std::string& name() const { return name_; }

 private:
  friend class FlushQueue;
  friend class CycleCollector;
  friend class LocalShards;
  friend class Journal;
  friend class Quota;
  friend class ResourceStore;
  friend class Transaction;
  friend class WriteThrough;

  const std::string container_;
  const std::string name_;
  // For an object, the attempt that made it, and otherwise zero. It is set once, with the cell.
  uint64_t creator_ = 0;
  // The rest is guarded by the store's mutex.
  std::shared_ptr<const ResourceState> state_;
  uint64_t commit_ = 0;
  LockQueue lock_;
  // It may be read without the mutex, as a hint.
  std::atomic<Durability> durability_ = Durability::kOff;
  // What the quota counts for it.
  int64_t charge_ = 0;
  // Set while the state would be taken back if this flush failed.
  PendingFlush unconfirmed_;
  // Null unless replicas share its container. It is set once, with the cell.
  std::shared_ptr<ShardLease> shard_lease_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_CELL_H_
