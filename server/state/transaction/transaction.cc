#include "server/state/transaction/transaction.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <set>
#include <span>
#include <utility>

#include "tensor/errors.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

// How often a call that waits for locks checks whether it should give up.
constexpr std::chrono::milliseconds kCancellationPoll(10);

absl::Status AcquireLeases(std::span<const std::string> groups, const TransactionOptions& options) {
  if (!options.may_acquire_leases)
    return absl::UnavailableError("this replica does not own the container");
  if (options.is_waiting != nullptr) options.is_waiting();
  Ownership& ownership = options.resolver->store().shards().ownership();
  return ownership.AcquireLeases(groups, *options.cancellation, options.redirect);
}

uint64_t NewCreator() {
  static std::atomic<uint64_t> next = 1;
  return next.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

absl::Status Transaction::Run(TransactionOptions options,
                              absl::FunctionRef<absl::Status(Transaction&)> body) {
  std::optional<absl::Status> outcome;
  PendingFlush pending_flush;
  while (!outcome) {
    std::vector<std::string> groups;
    {
      Transaction transaction(options);
      outcome = transaction.Attempt(body);
      pending_flush = std::move(transaction.dependency_.pending_flush);
      if (transaction.is_misplaced_) groups = transaction.NeededGroups();
    }
    if (!outcome && options.is_restarting) options.is_restarting();
    if (!groups.empty()) RETURN_IF_ERROR(AcquireLeases(groups, options));
  }
  // A failed call waits too, since its message may reveal what it read.
  if (options.pending_flush != nullptr) {
    WaitAlsoFor(pending_flush, *options.pending_flush);
  } else if (pending_flush != nullptr) {
    RETURN_IF_ERROR(pending_flush->Wait());
  }
  return *outcome;
}

bool Transaction::IsInterruption(const absl::Status& status) {
  return absl::IsDeadlineExceeded(status) || absl::IsCancelled(status) ||
         absl::IsUnavailable(status);
}

Transaction::Transaction(TransactionOptions& options)
    : options_(options), store_(options.resolver->store()) {}

Transaction::~Transaction() {
  if (!holders_.empty()) store_.cycle_collector().Watch(holders_);
  if (!holds_locks_) return;
  const LockedCells lock = store_.Lock();
  ReleaseLocks();
}

std::optional<absl::Status> Transaction::Attempt(
    absl::FunctionRef<absl::Status(Transaction&)> body) {
  absl::Status status = Begin();
  if (status.ok()) status = body(*this);
  if (!status.ok()) RollBackFailure();
  if (!must_restart_ && options_.writes && !IsInterruption(status) && has_changes())
    status.Update(Commit());
  if (must_restart_) return std::nullopt;
  return status;
}

absl::Status Transaction::Restart() {
  must_restart_ = true;
  return absl::AbortedError("the call must start again");
}

absl::Status Transaction::CheckAccess(const Cell& cell) const {
  return options_.access_policy != nullptr ? options_.access_policy->Check(cell.container())
                                           : absl::OkStatus();
}

absl::Status Transaction::CheckEpoch() const {
  return options_.access_policy != nullptr ? options_.access_policy->CheckEpoch(store_.epoch())
                                           : absl::OkStatus();
}

absl::Status Transaction::CheckKeyLength(std::string_view container, std::string_view name) const {
  const StorageLimits& limits = store_.storage_limits();
  // Only a container that belongs to a group can ever be stored.
  if (container.size() + name.size() <= limits.max_key_bytes || GroupOf(container).empty())
    return absl::OkStatus();
  return InvalidArgument(limits.scope, ", a name and that of its container may have at most ",
                         limits.max_key_bytes, " bytes together");
}

absl::Status Transaction::CheckCell(const Cell& cell) {
  RETURN_IF_ERROR(CheckKeyLength(cell.container(), cell.name()));
  if (cell.shard_lease() == nullptr) return absl::OkStatus();
  return CheckShardLease(*cell.shard_lease(), cell.container(), /*accepts_copy=*/!options_.writes);
}

absl::Status Transaction::CheckShardLease(const ShardLease& shard_lease, std::string_view container,
                                          bool accepts_copy) {
  if (options_.token != 0 && options_.token != shard_lease.token) return ContainerHasLeft();
  if (shard_lease.since <= snapshot_commit_) {
    if (shard_lease.state == ShardLease::State::kOwned && store_.shards().has_lease())
      return absl::OkStatus();
    if (accepts_copy && shard_lease.HasFreshCopy(container)) return absl::OkStatus();
  }
  is_misplaced_ = true;
  return Restart();
}

std::vector<std::string> Transaction::NeededGroups() const {
  std::set<std::string> groups(listed_groups_.begin(), listed_groups_.end());
  const LockedCells lock = store_.Lock();
  for (const Claim& claim : options_.claims) {
    const ShardLease* shard_lease = claim.cell->shard_lease().get();
    if (shard_lease == nullptr) continue;
    if (options_.writes || !shard_lease->HasFreshCopy(claim.cell->container()))
      groups.insert(shard_lease->group);
  }
  return {groups.begin(), groups.end()};
}

absl::Status Transaction::Begin() {
  RETURN_IF_ERROR(options_.cancellation->Check());
  for (const Claim& claim : options_.claims) RETURN_IF_ERROR(CheckAccess(*claim.cell));
  holds_locks_ = options_.writes;
  // With no claims, the snapshot is taken at the first access.
  if (options_.claims.empty()) return absl::OkStatus();
  entries_.reserve(options_.claims.size());
  for (const Claim& claim : options_.claims) {
    Entry& entry = entries_[claim.cell.get()];
    entry.cell = claim.cell;
    entry.may_write |= claim.writes && options_.writes;
  }
  LockedCells cells = store_.Lock();
  if (options_.writes) {
    for (auto& [key, entry] : entries_) entry.cell->lock().Enqueue(lock_owner_, entry.may_write);
    while (lock_owner_.pending > 0) {
      RETURN_IF_ERROR(options_.cancellation->Check());
      const std::cv_status woken = lock_owner_.all_granted.wait_for(cells, kCancellationPoll);
      if (woken == std::cv_status::timeout && options_.is_waiting != nullptr) options_.is_waiting();
    }
  }
  snapshot_commit_ = cells->last_commit();
  for (const auto& [key, entry] : entries_) RETURN_IF_ERROR(CheckCell(*entry.cell));
  RETURN_IF_ERROR(CheckEpoch());
  FlushQueue& queue = cells->flush_queue();
  for (auto& [key, entry] : entries_) {
    // Publish would refuse the write too, but only after all the work.
    if (entry.may_write && entry.cell->durability() != Durability::kOff)
      RETURN_IF_ERROR(Unshared(queue.failure()));
    entry.slot = ResourceSlot(entry.cell->state());
    queue.Observe(*entry.cell, dependency_);
  }
  return absl::OkStatus();
}

bool Transaction::has_changes() const {
  return std::ranges::any_of(entries_,
                             [](const auto& item) { return item.second.slot.is_changed(); });
}

void Transaction::RollBackFailure() {
  for (auto& [key, entry] : entries_) {
    if (!entry.slot.is_changed()) continue;
    const ResourceKind* kind = entry.slot.kind();
    if (kind == nullptr || !kind->survives_failure) entry.slot = ResourceSlot();
  }
}

absl::Status Transaction::Commit() {
  RETURN_IF_ERROR(options_.cancellation->Check());
  for (auto& [key, entry] : entries_) {
    if (!entry.slot.is_changed()) continue;
    entry.sealed = entry.slot.Seal();
    const ResourceState* state = entry.sealed.state.get();
    if (entry.cell->is_anonymous() && state != nullptr && state->MayHoldHandles())
      WatchForCycles(entry.cell);
    // The first measurement of a state may walk it, which must not happen under the mutex.
    Quota::ChargeFor(*entry.cell, state, entry.cell->durability());
  }
  const LockedCells cells = store_.Lock();
  RETURN_IF_ERROR(Publish(*cells));
  if (options_.redirect != nullptr) options_.redirect->has_committed = true;
  ReleaseLocks();
  return absl::OkStatus();
}

absl::Status Transaction::Publish(CellTable& cells) {
  FlushQueue& queue = cells.flush_queue();
  bool changes_sync = false;
  bool changes_periodic = false;
  Quota::Growth growth;
  for (const auto& [key, entry] : entries_) {
    RETURN_IF_ERROR(CheckCell(*entry.cell));
    if (!entry.slot.is_changed()) continue;
    const Durability durability = entry.cell->durability();
    changes_sync |= durability == Durability::kSync;
    changes_periodic |= durability == Durability::kPeriodic;
    growth.Add(*entry.cell, entry.sealed.state.get(), durability);
  }
  // A failed flush may have rolled back what the call read.
  if (dependency_.pending_flush != nullptr) RETURN_IF_ERROR(dependency_.pending_flush->failure());
  if (changes_sync || changes_periodic) RETURN_IF_ERROR(Unshared(queue.failure()));
  ASSIGN_OR_RETURN(const Quota::Reservation room, store_.quota().Reserve(growth));

  const bool is_strict = changes_sync || dependency_.pending_flush != nullptr ||
                         (dependency_.is_strict && changes_periodic);
  const uint64_t commit = cells.NewCommit();
  for (auto& [key, entry] : entries_) {
    if (!entry.slot.is_changed()) continue;
    if (is_strict) queue.AddUndo(entry.cell, entry.cell->state());
    // The entry keeps the old state, so that it is freed outside the mutex.
    entry.sealed.state = cells.Install(*entry.cell, std::move(entry.sealed.state), commit);
    queue.Add(entry.cell, std::move(entry.sealed.delta));
  }
  dependency_.saw_unstored |= changes_periodic;
  if (is_strict) queue.AwaitNextFlush(dependency_);
  return absl::OkStatus();
}

void Transaction::ReleaseLocks() {
  for (auto& [key, entry] : entries_) entry.cell->lock().Leave(lock_owner_);
  holds_locks_ = false;
}

absl::StatusOr<ResourceSlot*> Transaction::Open(const ResourceHandle& handle, AccessMode mode) {
  const bool writes = mode == AccessMode::kWrite;
  const auto found = entries_.find(handle.target.get());
  if (found != entries_.end() && (found->second.may_write || !writes)) return &found->second.slot;
  std::shared_ptr<Cell> cell = options_.resolver->CellOf(handle);
  if (cell == nullptr) return InvalidArgument("'", handle.name, "' is a resource of another kind");
  return OpenCell(std::move(cell), writes);
}

absl::StatusOr<ResourceSlot*> Transaction::OpenCell(std::shared_ptr<Cell> cell, bool writes) {
  const auto found = entries_.find(cell.get());
  if (found != entries_.end() && (found->second.may_write || !writes)) return &found->second.slot;
  RETURN_IF_ERROR(CheckAccess(*cell));
  // If an allocation threw between taking a lock and recording it, it would never be released.
  const HeapGuard::Scope scope(/*throws=*/false);
  // An anonymous resource may be gone by the next attempt, and need not be kept for it.
  if (!cell->is_anonymous()) options_.claims.push_back({.cell = cell, .writes = writes});

  const LockedCells cells = store_.Lock();
  if (entries_.empty()) snapshot_commit_ = cells->last_commit();
  RETURN_IF_ERROR(CheckCell(*cell));
  // The next attempt fails in Begin, where no kernel can ignore the failure.
  if (!cell->is_anonymous() && !CheckEpoch().ok()) return Restart();
  const bool is_available = options_.writes ? cell->lock().TryAcquire(lock_owner_, writes)
                                            : !writes && cell->commit() <= snapshot_commit_;
  if (!is_available) {
    options_.claims.push_back({.cell = cell, .writes = writes});
    options_.writes |= writes;
    return Restart();
  }
  Entry& entry = entries_[cell.get()];
  if (entry.cell == nullptr) {
    entry.slot = ResourceSlot(cell->state());
    cells->flush_queue().Observe(*cell, dependency_);
    entry.cell = std::move(cell);
  }
  entry.may_write = writes;
  return &entry.slot;
}

const Transaction::Entry* Transaction::FindEntry(const ResourceHandle& handle) const {
  const auto found = entries_.find(
      handle.target != nullptr ? handle.target.get() : options_.resolver->CellOf(handle).get());
  return found != entries_.end() ? &found->second : nullptr;
}

absl::StatusOr<const ResourceState*> Transaction::ReadState(const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const ResourceSlot* slot, Open(handle, AccessMode::kRead));
  return slot->state().get();
}

bool Transaction::IsDurable(const ResourceHandle& handle) const {
  const std::shared_ptr<Cell> cell = options_.resolver->CellOf(handle);
  return cell != nullptr && store_.DurabilityOf(cell->container()) != Durability::kOff;
}

// The cell gets no entry, so a loop may make any number of them.
ResourceHandle Transaction::NewAnonymous(std::string_view name,
                                         std::shared_ptr<ResourceState> initial) {
  const bool has_state = initial != nullptr;
  const bool may_hold_handles = has_state && initial->MayHoldHandles();
  if (has_state && creator_ == 0) creator_ = NewCreator();
  auto cell =
      std::make_shared<Cell>(std::string(name), std::move(initial), has_state ? creator_ : 0);
  if (may_hold_handles) WatchForCycles(cell);
  return {.name = std::string(name), .target = std::move(cell)};
}

// It needs no mutex, since no other thread can reach the cell before this attempt has ended.
std::shared_ptr<ResourceState> Transaction::FindUnshared(const ResourceHandle& handle) {
  if (creator_ == 0) return nullptr;
  const auto* cell = dynamic_cast<const Cell*>(handle.target.get());
  if (cell == nullptr || cell->creator() != creator_ || entries_.contains(cell)) return nullptr;
  return std::const_pointer_cast<ResourceState>(cell->state());
}

void Transaction::WatchForCycles(const std::shared_ptr<Cell>& cell) {
  if (holders_.size() == holders_.capacity()) {
    std::erase_if(holders_, [](const std::weak_ptr<Cell>& holder) { return holder.expired(); });
    holders_.reserve(2 * holders_.size());
  }
  holders_.push_back(cell);
}

absl::StatusOr<std::vector<ResourceStore::Listing>> Transaction::List(std::string_view container,
                                                                      ResourceStore::Match match,
                                                                      std::string_view name) {
  RETURN_IF_ERROR(CheckKeyLength(container, name));
  const LockedCells cells = store_.Lock();
  if (entries_.empty()) snapshot_commit_ = cells->last_commit();
  if (const std::shared_ptr<ShardLease> shard_lease = cells->shards().Of(container)) {
    listed_groups_.push_back(shard_lease->group);
    RETURN_IF_ERROR(CheckShardLease(*shard_lease, container, /*accepts_copy=*/false));
  }
  std::vector<ResourceStore::Listing> listings;
  for (const std::shared_ptr<Cell>& cell : name.empty()
                                               ? cells->CellsOf(container, match)
                                               : std::vector{cells->FindOrAdd(container, name)}) {
    cells->flush_queue().Observe(*cell, dependency_);
    if (cell->state() != nullptr) listings.push_back({.cell = cell, .state = cell->state()});
  }
  return listings;
}

absl::Status Transaction::Clear(std::string_view container, ResourceStore::Match match) {
  // Another call may add a resource (a phantom) until all that exist are locked, so this repeats.
  for (bool found_more = true; found_more;) {
    found_more = false;
    absl::Status status;
    ASSIGN_OR_RETURN(std::vector<ResourceStore::Listing> listings, List(container, match));
    for (ResourceStore::Listing& listing : listings) {
      // The loop carries on after a conflict, so that one restart claims them all.
      const absl::StatusOr<ResourceSlot*> slot = OpenCell(std::move(listing.cell), /*writes=*/true);
      status.Update(slot.status());
      if (!slot.ok() || !(*slot)->exists()) continue;
      (*slot)->Replace(nullptr);
      found_more = true;
    }
    RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace partita
