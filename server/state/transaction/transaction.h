#ifndef PARTITA_SERVER_STATE_TRANSACTION_TRANSACTION_H_
#define PARTITA_SERVER_STATE_TRANSACTION_TRANSACTION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "kernels/framework/cancellation.h"
#include "kernels/framework/resource_access.h"
#include "server/state/transaction/resolver.h"

namespace partita {

// A resource that a call expects to touch.
struct Claim {
  std::shared_ptr<Cell> cell;
  bool writes = false;
};

// Decides which containers a caller may touch. Thread-safe.
class AccessPolicy {
 public:
  virtual ~AccessPolicy() = default;

  // Takes the store's name for the container, which starts with the realm.
  virtual absl::Status Check(std::string_view container) const = 0;
  // Fails if the call's function is too old for the states of this ResourceStore::epoch. It runs
  // under the store's mutex.
  virtual absl::Status CheckEpoch(uint64_t /*epoch*/) const { return absl::OkStatus(); }
};

struct TransactionOptions {
  const Resolver* resolver = nullptr;
  Allocator* allocator = nullptr;
  const Cancellation* cancellation = nullptr;
  // Claims may repeat and may be incomplete. A good guess only saves a restart.
  std::vector<Claim> claims;
  // Whether the call may write at all. If not, it takes no locks.
  bool writes = false;
  // Receives the flush that the reply must wait for, as by WaitAlsoFor. If this is null, Run itself
  // waits.
  PendingFlush* pending_flush = nullptr;
  // If this is null, the call may touch all that the resolver reaches.
  const AccessPolicy* access_policy = nullptr;
  // Called when the call has waited a while for locks, or is to wait for leases. It must not use
  // the store.
  void (*is_waiting)() = nullptr;
  // If this is set, it is called before each restart.
  std::function<void()> is_restarting;

  // The rest are for replicas. See Ownership::AcquireLeases.
  Redirect* redirect = nullptr;
  // If false, the call fails unless this replica owns its containers already.
  bool may_acquire_leases = true;
  // If this is not zero, the call fails if its group has another fencing token, which shows that
  // the group has been away since.
  int64_t token = 0;
};

// One attempt at a call. It does concurrency control over states and drafts, whatever their kind.
//
// Calls are serializable. One that writes uses conservative two-phase locking: it locks all that it
// claims before it starts. One that only reads takes no locks, and sees a snapshot as of one
// commit.
class Transaction final : public ResourceAccess {
 public:
  // Runs the body, and commits if it succeeds. If it fails, only the changes to kinds that survive
  // failure are committed, and if it was interrupted, none.
  //
  // The body is restarted if it opens an unclaimed resource that it cannot have at once, with that
  // claim added. It is also restarted if its containers arrive at this replica or leave it.
  static absl::Status Run(TransactionOptions options,
                          absl::FunctionRef<absl::Status(Transaction&)> body);

  // Whether the failure says nothing about the program, so that its caller may well try again.
  static bool IsInterruption(const absl::Status& status);

  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() override;

  // Returns the committed resources of containers of one group, as of one commit, in order. It
  // takes no locks, and never reads a replica's copy. With a name, it looks only for that resource.
  absl::StatusOr<std::vector<ResourceStore::Listing>> List(std::string_view container,
                                                           ResourceStore::Match match,
                                                           std::string_view name = {});
  // Destroys every resource of the containers.
  absl::Status Clear(std::string_view container, ResourceStore::Match match);

  template <typename State>
  struct Claimed {
    // Null if the resource was not claimed.
    const Cell* cell = nullptr;
    // Null unless the resource exists and is of that kind.
    const State* state = nullptr;
  };
  // Looks at a resource without opening it, before the call has changed anything.
  template <typename State>
  Claimed<State> FindClaimed(const ResourceHandle& handle) const {
    const Entry* entry = FindEntry(handle);
    if (entry == nullptr) return {};
    const ResourceState* state = entry->slot.state().get();
    return {.cell = entry->cell.get(), .state = state != nullptr ? state->As<State>() : nullptr};
  }

  // Returns the committed state, of whatever kind, or null. This call must not have changed it.
  absl::StatusOr<const ResourceState*> ReadState(const ResourceHandle& handle);
  bool has_changes() const;

  using ResourceAccess::NewAnonymous;
  ResourceHandle NewAnonymous(std::string_view name,
                              std::shared_ptr<ResourceState> initial) override;
  absl::StatusOr<ResourceSlot*> Open(const ResourceHandle& handle, AccessMode mode) override;
  bool IsDurable(const ResourceHandle& handle) const override;
  Allocator& allocator() const override { return *options_.allocator; }

 private:
  // A member of the transaction's read set, and if the slot is changed, of its write set.
  struct Entry {
    std::shared_ptr<Cell> cell;
    bool may_write = false;
    ResourceSlot slot;
    // Commit puts the new state here, and Publish exchanges it for the old one.
    ResourceDraft::Sealed sealed;
  };

  explicit Transaction(TransactionOptions& options);

  std::shared_ptr<ResourceState> FindUnshared(const ResourceHandle& handle) override;
  const Entry* FindEntry(const ResourceHandle& handle) const;
  absl::StatusOr<ResourceSlot*> OpenCell(std::shared_ptr<Cell> cell, bool writes);

  // Returns nothing if the body must be restarted.
  std::optional<absl::Status> Attempt(absl::FunctionRef<absl::Status(Transaction&)> body);
  absl::Status Begin();
  void RollBackFailure();
  absl::Status Commit();
  // Marks the attempt for a restart, and returns the status that ends it.
  absl::Status Restart();
  // The groups that the call needs this replica to own.
  std::vector<std::string> NeededGroups() const;
  absl::Status CheckAccess(const Cell& cell) const;
  absl::Status CheckKeyLength(std::string_view container, std::string_view name) const;
  void WatchForCycles(const std::shared_ptr<Cell>& cell);

  // These need the store's mutex.
  absl::Status CheckCell(const Cell& cell);
  absl::Status CheckShardLease(const ShardLease& shard_lease, std::string_view container,
                               bool accepts_copy);
  absl::Status CheckEpoch() const;
  absl::Status Publish(CellTable& cells);
  void ReleaseLocks();

  TransactionOptions& options_;
  ResourceStore& store_;
  absl::flat_hash_map<const Resource*, Entry> entries_;
  LockOwner lock_owner_;
  bool holds_locks_ = false;
  uint64_t snapshot_commit_ = 0;
  FlushQueue::Dependency dependency_;
  bool must_restart_ = false;
  // Whether the call has met a container that this replica does not have.
  bool is_misplaced_ = false;
  std::vector<std::string> listed_groups_;
  // Marks the cells to which this attempt gave an initial state. Zero until the first.
  uint64_t creator_ = 0;
  // The anonymous cells whose new states may hold handles, for the CycleCollector.
  std::vector<std::weak_ptr<Cell>> holders_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_TRANSACTION_H_
