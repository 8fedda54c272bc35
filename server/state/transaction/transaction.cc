#include "server/state/transaction/transaction.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "tensor/errors.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

// How often a call that waits for locks looks whether it should give up.
constexpr std::chrono::milliseconds kCancellationPoll(10);

// PostgreSQL cannot index much longer keys, and would refuse a whole batch of commits for one.
constexpr size_t kMaxSharedNameBytes = 2000;

absl::Status CheckLength(size_t bytes) {
  if (bytes <= kMaxSharedNameBytes) return absl::OkStatus();
  return InvalidArgument("on replicas, a name and that of its container may have at most ",
                         kMaxSharedNameBytes, " bytes together");
}

absl::Status AcquireLeases(Ownership& ownership, std::span<const std::string> groups,
                           const TransactionOptions& options) {
  if (!options.may_acquire_leases)
    return absl::UnavailableError("this replica does not own the container");
  if (options.is_waiting != nullptr) options.is_waiting();
  return ownership.AcquireLeases(groups, *options.cancellation, options.redirect);
}

// A copy for this thread: see Unshared in durability.cc.
absl::Status WriteRefusal(const FlushQueue& queue) {
  return {queue.failure().code(), queue.failure().message()};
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
    if (!groups.empty())
      RETURN_IF_ERROR(
          AcquireLeases(*options.resolver->store().shards_.ownership_, groups, options));
  }
  // A failure waits too, since its message may show what the call saw.
  if (options.pending_flush != nullptr) {
    ResourceStore::WaitAlsoFor(pending_flush, *options.pending_flush);
  } else if (pending_flush != nullptr) {
    RETURN_IF_ERROR(pending_flush->Wait());
  }
  return *outcome;
}

std::optional<absl::Status> Transaction::Attempt(
    absl::FunctionRef<absl::Status(Transaction&)> body) {
  absl::Status status = Begin();
  if (status.ok()) status = body(*this);
  if (!status.ok()) KeepOnlyObjectChanges();
  if (!must_rerun_ && options_.writes && !IsInterruption(status) && has_changes())
    status.Update(Commit());
  if (must_rerun_) return std::nullopt;
  return status;
}

bool Transaction::IsInterruption(const absl::Status& status) {
  return absl::IsDeadlineExceeded(status) || absl::IsCancelled(status) ||
         absl::IsUnavailable(status);
}

absl::Status Transaction::CheckShardLease(const ShardLease* shard_lease, std::string_view container,
                                          bool takes_copy) {
  if (shard_lease == nullptr) return absl::OkStatus();
  if (options_.token != 0 && options_.token != shard_lease->token)
    return absl::UnavailableError("the container has just left this replica; try again");
  if (store_.shards_.Allows(*shard_lease, container, takes_copy, snapshot_commit_))
    return absl::OkStatus();
  must_rerun_ = is_misplaced_ = true;
  return absl::AbortedError("the call must start again");
}

absl::Status Transaction::CheckShardLease(const Cell& cell) {
  if (cell.shard_lease_ == nullptr) return absl::OkStatus();
  RETURN_IF_ERROR(CheckLength(cell.container().size() + cell.name().size()));
  return CheckShardLease(cell.shard_lease_.get(), cell.container(),
                         /*takes_copy=*/!options_.writes);
}

std::vector<std::string> Transaction::NeededGroups() const {
  std::set<std::string> groups(listed_groups_.begin(), listed_groups_.end());
  const std::lock_guard lock(store_.mutex_);
  for (const Claim& claim : options_.claims) {
    const ShardLease* shard_lease = claim.cell->shard_lease_.get();
    if (shard_lease == nullptr) continue;
    if (options_.writes || !LocalShards::HasFreshCopy(*shard_lease, claim.cell->container()))
      groups.insert(shard_lease->group);
  }
  return {groups.begin(), groups.end()};
}

Transaction::Transaction(TransactionOptions& options)
    : options_(options), store_(options.resolver->store()) {}

Transaction::~Transaction() {
  if (!holders_.empty()) store_.cycles_.Watch(holders_);
  if (!holds_locks_) return;
  const std::lock_guard lock(store_.mutex_);
  ReleaseLocks();
}

std::string_view Transaction::Entry::kind() const {
  if (draft != nullptr) return draft->kind();
  return state != nullptr ? state->kind() : "";
}

void Transaction::Entry::Replace(std::shared_ptr<const ResourceState> replacement) {
  state = std::move(replacement);
  draft = nullptr;
  changed = replaced = true;
}

bool Transaction::has_changes() const {
  return std::ranges::any_of(entries_, [](const auto& item) { return item.second.changed; });
}

absl::Status Transaction::CheckPermit(const Cell& cell) const {
  return options_.permit != nullptr ? options_.permit->Check(cell.container()) : absl::OkStatus();
}

absl::Status Transaction::CheckEpoch() const {
  return options_.permit != nullptr ? options_.permit->CheckEpoch(store_.epoch_) : absl::OkStatus();
}

absl::Status Transaction::Begin() {
  RETURN_IF_ERROR(options_.cancellation->Check());
  for (const Claim& claim : options_.claims) RETURN_IF_ERROR(CheckPermit(*claim.cell));
  holds_locks_ = options_.writes;
  // With no claims, the snapshot is taken at the first access.
  if (options_.claims.empty()) return absl::OkStatus();
  entries_.reserve(options_.claims.size());
  for (const Claim& claim : options_.claims) {
    Entry& entry = entries_[claim.cell.get()];
    entry.cell = claim.cell;
    entry.may_write |= claim.writes && options_.writes;
  }
  std::unique_lock lock(store_.mutex_);
  if (options_.writes) {
    for (auto& [key, entry] : entries_) entry.cell->lock_.Enqueue(lock_owner_, entry.may_write);
    while (lock_owner_.pending > 0) {
      RETURN_IF_ERROR(options_.cancellation->Check());
      const std::cv_status woken = lock_owner_.all_granted.wait_for(lock, kCancellationPoll);
      if (woken == std::cv_status::timeout && options_.is_waiting != nullptr) options_.is_waiting();
    }
  }
  snapshot_commit_ = store_.last_commit_;
  for (const auto& [key, entry] : entries_) RETURN_IF_ERROR(CheckShardLease(*entry.cell));
  RETURN_IF_ERROR(CheckEpoch());
  for (auto& [key, entry] : entries_) {
    // Publish would refuse it too, but after all the work.
    if (entry.may_write && entry.cell->durability_ != Durability::kOff)
      RETURN_IF_ERROR(WriteRefusal(store_.flush_queue_));
    entry.state = entry.cell->state_;
    store_.Observe(*entry.cell, dependency_);
  }
  return absl::OkStatus();
}

void Transaction::ReleaseLocks() {
  for (auto& [key, entry] : entries_) entry.cell->lock_.Leave(lock_owner_);
  holds_locks_ = false;
}

absl::Status Transaction::Commit() {
  RETURN_IF_ERROR(options_.cancellation->Check());
  for (auto& [key, entry] : entries_) {
    if (entry.draft == nullptr) continue;
    ResourceDraft::Sealed sealed = entry.draft->Seal();
    entry.state = std::move(sealed.state);
    if (!entry.replaced) entry.delta = std::move(sealed.delta);
    if (entry.cell->container().empty() && entry.state->MayHoldHandles()) NoteHolder(entry.cell);
  }
  // Measuring a value may walk it, which must not hold up other calls.
  for (const auto& [key, entry] : entries_) {
    if (entry.changed) Quota::ChargeFor(*entry.cell, entry.state.get(), entry.cell->durability_);
  }
  const std::lock_guard lock(store_.mutex_);
  RETURN_IF_ERROR(Publish());
  if (options_.redirect != nullptr) options_.redirect->has_committed = true;
  ReleaseLocks();
  return absl::OkStatus();
}

absl::Status Transaction::Publish() {
  FlushQueue& queue = store_.flush_queue_;
  bool changes_sync = false;
  bool changes_periodic = false;
  Quota::Growth growth;
  for (const auto& [key, entry] : entries_) {
    RETURN_IF_ERROR(CheckShardLease(*entry.cell));
    changes_sync |= entry.changed && entry.cell->durability_ == Durability::kSync;
    changes_periodic |= entry.changed && entry.cell->durability_ == Durability::kPeriodic;
    if (entry.changed) growth.Add(*entry.cell, entry.state.get(), entry.cell->durability_);
  }
  // What the call saw may have been taken back since.
  if (dependency_.pending_flush != nullptr) RETURN_IF_ERROR(dependency_.pending_flush->failure());
  if (changes_sync || changes_periodic) RETURN_IF_ERROR(WriteRefusal(queue));
  ASSIGN_OR_RETURN(const Quota::Reservation room, store_.quota_.Reserve(growth));

  const bool is_strict = changes_sync || dependency_.pending_flush != nullptr ||
                         (dependency_.is_strict && changes_periodic);
  if (changes_periodic && !queue.has_periodic_changes()) store_.backlog_changed_.notify_all();
  const uint64_t commit = ++store_.last_commit_;
  for (auto& [key, entry] : entries_) {
    if (!entry.changed) continue;
    if (is_strict) queue.AddUndo(entry.cell, entry.cell->state_);
    // A swap, so that the old state is freed outside the mutex.
    entry.cell->state_.swap(entry.state);
    entry.cell->commit_ = commit;
    queue.Add(entry.cell, std::move(entry.delta));
    store_.quota_.Recount(*entry.cell);
  }
  dependency_.saw_unstored |= changes_periodic;
  if (is_strict) store_.AwaitFlush(dependency_);
  return absl::OkStatus();
}

absl::StatusOr<Transaction::Entry*> Transaction::Touch(const ResourceHandle& handle, bool writes) {
  const auto found = entries_.find(handle.target.get());
  if (found != entries_.end() && (found->second.may_write || !writes)) return &found->second;
  std::shared_ptr<Cell> cell = options_.resolver->CellOf(handle);
  if (cell == nullptr) return InvalidArgument("'", handle.name, "' is a resource of another kind");
  return TouchUnclaimed(std::move(cell), writes);
}

absl::StatusOr<Transaction::Entry*> Transaction::TouchUnclaimed(std::shared_ptr<Cell> cell,
                                                                bool writes) {
  const auto found = entries_.find(cell.get());
  if (found != entries_.end() && (found->second.may_write || !writes)) return &found->second;
  RETURN_IF_ERROR(CheckPermit(*cell));
  // A lock that was taken and not noted would never be released.
  const HeapGuard::Scope scope(/*throws=*/false);
  // An anonymous resource may be gone by the next attempt, and need not be kept for it.
  if (!cell->container().empty()) options_.claims.push_back({.cell = cell, .writes = writes});

  const std::lock_guard lock(store_.mutex_);
  if (entries_.empty()) snapshot_commit_ = store_.last_commit_;
  RETURN_IF_ERROR(CheckShardLease(*cell));
  if (!cell->container().empty() && !CheckEpoch().ok()) {
    // The next attempt fails as it begins, where no kernel can ignore it.
    must_rerun_ = true;
    return absl::AbortedError("the call must start again");
  }
  const bool is_available = options_.writes ? cell->lock_.TryAcquire(lock_owner_, writes)
                                            : !writes && cell->commit_ <= snapshot_commit_;
  if (!is_available) {
    options_.claims.push_back({.cell = cell, .writes = writes});
    options_.writes |= writes;
    must_rerun_ = true;
    return absl::AbortedError("the call must start again");
  }
  Entry& entry = entries_[cell.get()];
  if (entry.cell == nullptr) {
    entry.state = cell->state_;
    store_.Observe(*cell, dependency_);
    entry.cell = std::move(cell);
  }
  entry.may_write = writes;
  return &entry;
}

absl::StatusOr<Transaction::Entry*> Transaction::TouchExisting(const ResourceHandle& handle,
                                                               bool writes, std::string_view kind) {
  ASSIGN_OR_RETURN(Entry * entry, Touch(handle, writes));
  const std::string_view actual = entry->kind();
  if (actual == kind) return entry;
  if (actual == DamagedState::kKind)
    return static_cast<const DamagedState&>(*entry->state).status();
  if (!actual.empty())
    return InvalidArgument("'", handle.name, "' is a ", actual, ", not a ", kind);
  return FailedPrecondition(kind, " '", handle.name, "' in container '", handle.container,
                            "' is uninitialized: it was never given a value, or has been deleted");
}

absl::StatusOr<bool> Transaction::Exists(const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const Entry* entry, Touch(handle, false));
  return !entry->kind().empty();
}

absl::Status Transaction::Destroy(const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(Entry * entry, Touch(handle, true));
  if (entry->kind().empty())
    return NotFound("there is no '", handle.name, "' in container '", handle.container, "'");
  entry->Replace(nullptr);
  return absl::OkStatus();
}

absl::StatusOr<const ResourceState*> Transaction::ReadState(const ResourceHandle& handle) {
  ASSIGN_OR_RETURN(const Entry* entry, Touch(handle, false));
  return entry->state.get();
}

absl::Status Transaction::ReplaceState(const ResourceHandle& handle,
                                       std::shared_ptr<const ResourceState> state) {
  ASSIGN_OR_RETURN(Entry * entry, Touch(handle, true));
  entry->Replace(std::move(state));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ResourceStore::Listing>> Transaction::List(std::string_view container,
                                                                      ResourceStore::Match match,
                                                                      std::string_view name) {
  const std::lock_guard lock(store_.mutex_);
  if (entries_.empty()) snapshot_commit_ = store_.last_commit_;
  if (const std::shared_ptr<ShardLease> shard_lease = store_.shards_.Of(container)) {
    RETURN_IF_ERROR(CheckLength(container.size() + name.size()));
    listed_groups_.push_back(shard_lease->group);
    RETURN_IF_ERROR(CheckShardLease(shard_lease.get(), container, /*takes_copy=*/false));
  }
  std::vector<ResourceStore::Listing> listings;
  for (const std::shared_ptr<Cell>& cell : name.empty()
                                               ? store_.CellsOf(container, match)
                                               : std::vector{store_.CellNamed(container, name)}) {
    store_.Observe(*cell, dependency_);
    if (cell->state_ != nullptr) listings.push_back({.cell = cell, .state = cell->state_});
  }
  return listings;
}

absl::Status Transaction::Clear(std::string_view container, ResourceStore::Match match) {
  // Until all that exist are locked, another call may add one.
  for (bool found_more = true; found_more;) {
    found_more = false;
    absl::Status status;
    ASSIGN_OR_RETURN(std::vector<ResourceStore::Listing> listings, List(container, match));
    for (ResourceStore::Listing& listing : listings) {
      // Carries on after a conflict, so that one rerun claims them all.
      const absl::StatusOr<Entry*> entry = TouchUnclaimed(std::move(listing.cell), true);
      status.Update(entry.status());
      if (!entry.ok() || (*entry)->kind().empty()) continue;
      (*entry)->Replace(nullptr);
      found_more = true;
    }
    RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace partita
