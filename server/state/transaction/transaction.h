#ifndef PARTITA_SERVER_STATE_TRANSACTION_TRANSACTION_H_
#define PARTITA_SERVER_STATE_TRANSACTION_TRANSACTION_H_

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "kernels/framework/cancellation.h"
#include "kernels/framework/services.h"
#include "server/state/transaction/resolver.h"

namespace partita {

class VariableState;

// A resource that a call expects to touch.
struct Claim {
  std::shared_ptr<Cell> cell;
  bool writes = false;
};

// Says which containers a caller may touch. Thread-safe.
class Permit {
 public:
  virtual ~Permit() = default;

  // Takes the store's name of the container.
  virtual absl::Status Check(std::string_view container) const = 0;
  // Fails if the call's function is too old for the states of this ResourceStore::epoch. It runs
  // under the store's mutex.
  virtual absl::Status CheckEpoch(uint64_t /*epoch*/) const { return absl::OkStatus(); }
};

struct TransactionOptions {
  const Resolver* resolver = nullptr;
  Allocator* allocator = nullptr;
  const Cancellation* cancellation = nullptr;
  // Claims may repeat and may be incomplete; a good guess only saves a rerun.
  std::vector<Claim> claims;
  // Whether the call may write at all. If not, it takes no locks.
  bool writes = false;
  // Gets what the reply must wait for, on top of what it has. If it is null, Run itself waits.
  PendingFlush* pending_flush = nullptr;
  // If it is null, all that the resolver reaches.
  const Permit* permit = nullptr;
  // Told when the call has waited for locks a while. It must not use the store.
  void (*is_waiting)() = nullptr;
  // If it is set, it is told of each attempt that must be made again.
  std::function<void()> is_restarting;
  // The rest are for replicas. See Ownership::AcquireLeases.
  Redirect* redirect = nullptr;
  // If not, the call fails unless this replica has its containers already.
  bool may_acquire_leases = true;
  // Unless it is zero, the call fails if its group has another token: it has been away since.
  int64_t token = 0;
};

// One attempt at a call. Calls are serializable: one that writes locks what it
// claims before it starts, and one that only reads sees the store as of one commit.
class Transaction final : public ResourceAccess {
 public:
  // Commits if the body succeeds. If it fails, only what it did to objects is committed, and if
  // it was interrupted, nothing. If the body meets a resource that it did not claim and cannot have
  // at once, it is run again with that claim added. So it is if its containers come to this replica
  // or leave it.
  static absl::Status Run(TransactionOptions options,
                          absl::FunctionRef<absl::Status(Transaction&)> body);

  // Whether the failure says nothing about the program, so that its caller may well try again.
  static bool IsInterruption(const absl::Status& status);

  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() override;

  // The committed resources of containers of one group, as of one commit, in order. It takes no
  // locks, and never reads a copy. With a name, it looks only for that one in that container.
  absl::StatusOr<std::vector<ResourceStore::Listing>> List(std::string_view container,
                                                           ResourceStore::Match match,
                                                           std::string_view name = {});
  // Destroys every resource of the containers.
  absl::Status Clear(std::string_view container, ResourceStore::Match match);
  // A claimed resource, before the call has changed anything.
  struct Claimed {
    // Null if it was not claimed.
    const Cell* cell = nullptr;
    // Null unless it is a variable that has a value.
    const VariableState* variable = nullptr;
  };
  Claimed FindClaimed(const ResourceHandle& handle) const;

  // The committed state, of whatever kind, or null. This call must not have changed it.
  absl::StatusOr<const ResourceState*> ReadState(const ResourceHandle& handle);
  absl::Status ReplaceState(const ResourceHandle& handle,
                            std::shared_ptr<const ResourceState> state);
  bool has_changes() const;

  ResourceHandle NewAnonymous(std::string_view name) override;
  absl::StatusOr<bool> Exists(const ResourceHandle& handle) override;
  absl::Status Destroy(const ResourceHandle& handle) override;
  absl::StatusOr<Tensor> DescribeVariable(const ResourceHandle& handle) override;
  absl::StatusOr<Tensor> ReadVariable(const ResourceHandle& handle) override;
  absl::StatusOr<Tensor> ReadVariableOn(const ResourceHandle& handle,
                                        DeviceStream& stream) override;
  absl::StatusOr<bool> IsVariableOn(const ResourceHandle& handle,
                                    const DeviceStream& stream) override;
  absl::Status AssignVariable(const ResourceHandle& handle, Tensor value) override;
  absl::StatusOr<Tensor> TakeVariable(const ResourceHandle& handle) override;
  absl::Status ReadRows(const ResourceHandle& handle, std::span<const int64_t> rows,
                        Tensor& values) override;
  absl::Status WriteRows(const ResourceHandle& handle, std::span<const int64_t> rows,
                         const Tensor& values) override;

  absl::StatusOr<const Table*> ReadTable(const ResourceHandle& handle) override;
  absl::StatusOr<Table*> ChangeTable(const ResourceHandle& handle, const Table& empty) override;

  ResourceHandle NewObject(std::string_view name, std::shared_ptr<ResourceObject> object) override;
  absl::StatusOr<std::shared_ptr<const ResourceObject>> ReadObject(
      const ResourceHandle& handle) override;
  absl::StatusOr<std::shared_ptr<ResourceObject>> ChangeObject(
      const ResourceHandle& handle) override;

 private:
  struct Entry {
    void Replace(std::shared_ptr<const ResourceState> replacement);
    // Empty if the resource does not exist, as this call sees it.
    std::string_view kind() const;

    std::shared_ptr<Cell> cell;
    bool may_write = false;
    // Null if the resource does not exist.
    std::shared_ptr<const ResourceState> state;
    std::unique_ptr<ResourceDraft> draft;
    bool changed = false;
    // Whether `state` is no longer the committed one.
    bool replaced = false;
    std::shared_ptr<const ResourceDelta> delta;
  };

  explicit Transaction(TransactionOptions& options);

  // Nothing if the body must be run again.
  std::optional<absl::Status> Attempt(absl::FunctionRef<absl::Status(Transaction&)> body);
  absl::Status CheckPermit(const Cell& cell) const;
  absl::Status Begin();
  absl::Status Commit();
  // The groups that the call needs this replica to own.
  std::vector<std::string> NeededGroups() const;
  // These need the store's mutex.
  absl::Status CheckShardLease(const ShardLease* shard_lease, std::string_view container,
                               bool takes_copy);
  absl::Status CheckShardLease(const Cell& cell);
  absl::Status CheckEpoch() const;
  absl::Status Publish();
  void ReleaseLocks();

  // The pointer is good until the next call.
  absl::StatusOr<Entry*> Touch(const ResourceHandle& handle, bool writes);
  absl::StatusOr<Entry*> TouchUnclaimed(std::shared_ptr<Cell> cell, bool writes);
  // Also requires that the resource exists and is of that kind.
  absl::StatusOr<Entry*> TouchExisting(const ResourceHandle& handle, bool writes,
                                       std::string_view kind);
  absl::Status CheckStorable(const Cell& cell, const Tensor& value);
  absl::StatusOr<std::shared_ptr<ResourceObject>> FindObject(const ResourceHandle& handle,
                                                             bool writes);
  void KeepOnlyObjectChanges();
  void NoteHolder(const std::shared_ptr<Cell>& cell);

  TransactionOptions& options_;
  ResourceStore& store_;
  absl::flat_hash_map<const Resource*, Entry> entries_;
  LockOwner lock_owner_;
  bool holds_locks_ = false;
  uint64_t snapshot_commit_ = 0;
  ResourceStore::FlushDependency dependency_;
  bool must_rerun_ = false;
  // It has met a container that this replica does not have.
  bool is_misplaced_ = false;
  std::vector<std::string> listed_groups_;
  // Marks the objects that it has made. Zero until the first.
  uint64_t creator_ = 0;
  // The anonymous cells that it may have given handles to hold, for the CycleCollector.
  std::vector<std::weak_ptr<Cell>> holders_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_TRANSACTION_H_
