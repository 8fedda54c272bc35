#include "server/state/transaction/journal.h"

#include <pthread.h>

#include "absl/cleanup/cleanup.h"
#include "tensor/errors.h"

namespace partita {

using Clock = std::chrono::steady_clock;

absl::Status Journal::WriteChange(Storage& storage, const FlushQueue::Change& change) {
  const RecordKey key{.kind = RecordKind::kResource,
                      .container = change.cell->container(),
                      .name = change.cell->name()};
  // What is left of it stays as it is, for whoever wants to salvage it.
  if (change.state != nullptr && change.state->kind() == DamagedState::kKind)
    return absl::OkStatus();
  return writer_.Write(storage, key, change.state.get(), change.deltas);
}

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(std::unique_ptr<Storage> storage,
                                                       ResourceStore& store, Allocator& allocator,
                                                       Options options) {
  std::unique_ptr<Journal> journal(new Journal(std::move(storage), store, std::move(options)));
  store.policy_.by_realm = journal->options_.realm_durability;
  if (journal->options_.loads_all) RETURN_IF_ERROR(journal->Load(allocator));
  journal->thread_ = std::thread([self = journal.get()] { self->Serve(); });
  return journal;
}

absl::Status Journal::Load(Allocator& allocator) {
  const absl::StatusOr<std::vector<RecordKey>> keys = storage_->List();
  RETURN_IF_ERROR(WithContext(keys.status(), "cannot list what ", options_.place,
                              " holds; restore it from a backup"));
  ASSIGN_OR_RETURN(Contents contents, Contents::Load(*storage_, *keys, allocator, options_.warn));
  definitions_ = std::move(contents.functions);
  models_ = std::move(contents.models);
  const std::lock_guard lock(store_.mutex_);
  store_.Restore(contents);
  return absl::OkStatus();
}

Journal::~Journal() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(store_.mutex_);
    stopping_ = true;
  }
  store_.backlog_changed_.notify_all();
  thread_.join();
}

void Journal::Serve() {
  pthread_setname_np(pthread_self(), "partita-journal");
  const FlushQueue& queue = store_.flush_queue_;
  // Unset while there is nothing to wait for, so an idle daemon never wakes.
  std::optional<Clock::time_point> due;
  std::unique_lock lock(store_.mutex_);
  while (!stopping_) {
    if (!due && (queue.has_periodic_changes() || !queue.failure().ok()))
      due = Clock::now() + options_.period;
    const bool is_due = due && Clock::now() >= *due;
    if (is_due || queue.is_awaited()) {
      if (is_due) due.reset();
      const bool was_healthy = queue.failure().ok();
      lock.unlock();
      {
        const std::lock_guard write_lock(write_mutex_);
        // A second try at once: often only one large write did not fit.
        if (!FlushQueued(is_due, nullptr).ok() && was_healthy)
          FlushQueued(true, nullptr).IgnoreError();
      }
      lock.lock();
    } else if (due) {
      store_.backlog_changed_.wait_until(lock, *due);
    } else {
      store_.backlog_changed_.wait(lock);
    }
  }
}

Journal::Groups Journal::GroupsOf(const FlushQueue::Batch& batch) {
  Groups groups;
  for (const FlushQueue::Change& change : batch.changes) {
    if (change.cell->shard_lease_ != nullptr) groups.insert(change.cell->shard_lease_);
  }
  return groups;
}

absl::Status Journal::WriteBatch(const FlushQueue::Batch& batch, const Groups& groups,
                                 const Extra* extra) {
  if (batch.changes.empty() && extra == nullptr && !is_failing_) return absl::OkStatus();
  const absl::Cleanup time = [this, start = Clock::now()] { write_times_.AddSince(start); };
  std::vector<int64_t> tokens;
  for (const std::shared_ptr<ShardLease>& shard_lease : groups)
    tokens.push_back(shard_lease->token);
  return storage_->Write([&]() -> absl::Status {
    if (!tokens.empty()) RETURN_IF_ERROR(storage_->Fence(tokens));
    // Shows whether the disk is back, and buries the write that failed.
    if (is_failing_)
      RETURN_IF_ERROR(WriteRecord(*storage_, {.kind = RecordKind::kProbe},
                                  absl::StrCat(Clock::now().time_since_epoch().count())));
    if (extra != nullptr) RETURN_IF_ERROR((*extra)(*storage_));
    for (const FlushQueue::Change& change : batch.changes)
      RETURN_IF_ERROR(WriteChange(*storage_, change));
    return absl::OkStatus();
  });
}

// Releases the store's lock.
absl::Status Journal::Settle(FlushQueue::Batch& batch, const Groups& groups,
                             const absl::Status& outcome,
                             std::unique_lock<std::mutex>& store_lock) {
  absl::Status result;
  PendingFlush later;
  LocalShards::Discarded discarded;
  if (outcome.ok()) {
    store_.flush_queue_.Confirm(batch);
  } else {
    const bool is_in_doubt = absl::IsUnknown(outcome);
    result = Error(
        absl::StatusCode::kUnavailable, "cannot write to ", options_.place, ": ", outcome.message(),
        "; ", is_in_doubt ? "the last commits may or may not be stored" : "nothing was changed",
        ", and writes are refused until it works again");
    later = store_.flush_queue_.Fail(batch, result, ++store_.last_commit_, store_.quota_);
    // Memory may now differ from storage, so these groups must be read again under a new token.
    if (is_in_doubt || absl::IsAborted(outcome)) {
      for (const std::shared_ptr<ShardLease>& shard_lease : groups)
        store_.shards_.Evict(*shard_lease, discarded);
    }
    store_.backlog_changed_.notify_all();
  }
  store_lock.unlock();
  batch.flush->Notify();
  if (later != nullptr) later->Notify();
  if (is_failing_ == outcome.ok()) {
    options_.warn(outcome.ok() ? options_.place + " can be written again" : result.message());
  }
  is_failing_ = !outcome.ok();
  return result;
}

absl::Status Journal::FlushQueued(bool with_periodic_changes, const Extra* extra) {
  std::unique_lock lock(store_.mutex_);
  FlushQueue::Batch batch =
      store_.flush_queue_.Take(with_periodic_changes || is_failing_, store_.last_commit_);
  lock.unlock();
  const Groups groups = GroupsOf(batch);
  const absl::Status outcome = WriteBatch(batch, groups, extra);
  lock.lock();
  return Settle(batch, groups, outcome, lock);
}

bool Journal::OwesChanges() {
  // A flush that is under way may fail, and put its changes back.
  const std::lock_guard write_lock(write_mutex_);
  const std::lock_guard lock(store_.mutex_);
  return store_.flush_queue_.has_periodic_changes();
}

absl::Status Journal::FlushAll() {
  const std::lock_guard write_lock(write_mutex_);
  return FlushQueued(true, nullptr);
}

absl::Status Journal::SetDurability(const std::string& container, Durability mode,
                                    Extra change_rest, int64_t rest_bytes) {
  const std::lock_guard write_lock(write_mutex_);
  std::unique_lock lock(store_.mutex_);
  const std::shared_ptr<ShardLease> shard_lease = store_.shards_.Of(container);
  if (shard_lease != nullptr && shard_lease->state != ShardLease::State::kOwned)
    return absl::UnavailableError("the container has just left this replica; try again");
  const Durability before = store_.policy_.Of(container);
  const bool was_set = store_.policy_.by_container.contains(container);
  Quota::Growth growth;
  if (!was_set) growth.Add(container, Quota::ChargeForRecord(container, "", 0));
  if (before != Durability::kOff) growth.Add(container, -rest_bytes);
  if (mode != Durability::kOff) growth.Add(container, rest_bytes);
  for (const std::shared_ptr<Cell>& cell :
       store_.CellsOf(container, ResourceStore::Match::kExactly))
    growth.Add(*cell, cell->state_.get(), mode);
  ASSIGN_OR_RETURN(const Quota::Reservation room, store_.quota_.Reserve(growth));
  store_.SetMode(container, mode);
  store_.ApplyPolicy(container);
  FlushQueue::Batch batch = store_.flush_queue_.Take(true, store_.last_commit_);
  lock.unlock();

  const auto write_mode = [&](Storage& storage) -> absl::Status {
    if (before == Durability::kOff || mode == Durability::kOff) {
      for (const std::string& name : {container, absl::StrCat(kRequestsPrefix, container)})
        RETURN_IF_ERROR(storage.EraseAll(RecordKind::kResource, name));
      RETURN_IF_ERROR(change_rest(storage));
    }
    return WriteRecord(storage, {.kind = RecordKind::kDurability, .container = container},
                       DurabilityName(mode));
  };
  const Extra extra = write_mode;
  Groups groups = GroupsOf(batch);
  if (shard_lease != nullptr) groups.insert(shard_lease);
  const absl::Status outcome = WriteBatch(batch, groups, &extra);

  lock.lock();
  if (!outcome.ok()) {
    store_.SetMode(container, was_set ? std::optional(before) : std::nullopt);
    store_.ApplyPolicy(container);
  }
  return Settle(batch, groups, outcome, lock);
}

absl::Status Journal::Backup(const std::string& path,
                             absl::FunctionRef<absl::Status()> keep_going) {
  RETURN_IF_ERROR(FlushAll());
  return storage_->Backup(path, keep_going);
}

}  // namespace partita
