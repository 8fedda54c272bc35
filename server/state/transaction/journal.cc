#include "server/state/transaction/journal.h"

#include <pthread.h>

#include "absl/cleanup/cleanup.h"
#include "tensor/errors.h"

namespace partita {

using Clock = std::chrono::steady_clock;

absl::Status Journal::Writer::WriteResource(Storage& storage, const Cell& cell,
                                            const ResourceState* state,
                                            ResourceWriter::Deltas deltas) {
  const RecordKey key{
      .kind = RecordKind::kResource, .container = cell.container(), .name = cell.name()};
  return journal_.resource_writer_.Write(storage, key, state, deltas);
}

absl::Status Journal::Writer::Flush(bool with_periodic_changes, const Extra* extra) {
  LockedCells cells = journal_.store_.Lock();
  FlushQueue::Batch batch = cells->flush_queue().Take(with_periodic_changes || journal_.is_failing_,
                                                      cells->last_commit());
  cells.unlock();
  const Groups groups = GroupsOf(batch);
  const absl::Status outcome = journal_.WriteBatch(*this, batch, groups, extra);
  cells.lock();
  return journal_.Settle(batch, groups, outcome, cells);
}

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(std::unique_ptr<Storage> storage,
                                                       ResourceStore& store, Allocator& allocator,
                                                       Options options) {
  std::unique_ptr<Journal> journal(new Journal(std::move(storage), store, std::move(options)));
  store.set_storage_limits(journal->storage_->limits());
  store.Lock()->SetRealmModes(journal->options_.realm_durability);
  if (journal->options_.loads_all) RETURN_IF_ERROR(journal->Load(allocator));
  journal->thread_ = std::thread([self = journal.get()] { self->Serve(); });
  return journal;
}

absl::Status Journal::Load(Allocator& allocator) {
  const absl::StatusOr<std::vector<RecordKey>> keys = storage_->List();
  RETURN_IF_ERROR(WithContext(keys.status(), "cannot list what ", options_.place,
                              " holds; restore it from a backup"));
  ASSIGN_OR_RETURN(LoadedRecords contents,
                   LoadedRecords::Load(*storage_, *keys, allocator, options_.warn));
  definitions_ = std::move(contents.functions);
  models_ = std::move(contents.models);
  store_.Lock()->Restore(contents);
  return absl::OkStatus();
}

Journal::~Journal() {
  if (!thread_.joinable()) return;
  {
    const LockedCells cells = store_.Lock();
    stopping_ = true;
    cells->flush_queue().changed().notify_all();
  }
  thread_.join();
}

void Journal::Serve() {
  pthread_setname_np(pthread_self(), "partita-journal");
  // Unset while there is nothing to wait for, so an idle daemon never wakes.
  std::optional<Clock::time_point> due;
  LockedCells cells = store_.Lock();
  FlushQueue& queue = cells->flush_queue();
  while (!stopping_) {
    if (!due && (queue.has_periodic_changes() || !queue.failure().ok()))
      due = Clock::now() + options_.period;
    const bool is_due = due && Clock::now() >= *due;
    if (is_due || queue.is_awaited()) {
      if (is_due) due.reset();
      const bool was_healthy = queue.failure().ok();
      cells.unlock();
      {
        Writer writer(*this);
        // A first failure is retried at once, since often only one large write did not fit.
        if (!writer.Flush(/*with_periodic_changes=*/is_due).ok() && was_healthy)
          writer.Flush(/*with_periodic_changes=*/true).IgnoreError();
      }
      cells.lock();
    } else if (due) {
      queue.changed().wait_until(cells, *due);
    } else {
      queue.changed().wait(cells);
    }
  }
}

Journal::Groups Journal::GroupsOf(const FlushQueue::Batch& batch) {
  Groups groups;
  for (const FlushQueue::Change& change : batch.changes) {
    if (change.cell->shard_lease() != nullptr) groups.insert(change.cell->shard_lease());
  }
  return groups;
}

absl::Status Journal::WriteBatch(Writer& writer, const FlushQueue::Batch& batch,
                                 const Groups& groups, const Extra* extra) {
  if (batch.changes.empty() && extra == nullptr && !is_failing_) return absl::OkStatus();
  const absl::Cleanup time = [this, start = Clock::now()] { write_times_.AddSince(start); };
  std::vector<int64_t> tokens;
  for (const std::shared_ptr<ShardLease>& shard_lease : groups)
    tokens.push_back(shard_lease->token);
  return storage_->Write([&]() -> absl::Status {
    if (!tokens.empty()) RETURN_IF_ERROR(storage_->Fence(tokens));
    // The probe shows whether storage has recovered. It also supersedes the write that failed,
    // which a crash could otherwise bring back.
    if (is_failing_)
      RETURN_IF_ERROR(WriteRecord(*storage_, {.kind = RecordKind::kProbe},
                                  absl::StrCat(Clock::now().time_since_epoch().count())));
    if (extra != nullptr) RETURN_IF_ERROR((*extra)(*storage_));
    for (const FlushQueue::Change& change : batch.changes)
      RETURN_IF_ERROR(
          writer.WriteResource(*storage_, *change.cell, change.state.get(), change.deltas));
    return absl::OkStatus();
  });
}

absl::Status Journal::Settle(FlushQueue::Batch& batch, const Groups& groups,
                             const absl::Status& outcome, LockedCells& cells) {
  absl::Status result;
  PendingFlush later;
  CellTable::Discarded discarded;
  if (outcome.ok()) {
    cells->flush_queue().Confirm(batch);
  } else {
    const bool is_in_doubt = absl::IsUnknown(outcome);
    result = Error(
        absl::StatusCode::kUnavailable, "cannot write to ", options_.place, ": ", outcome.message(),
        "; ", is_in_doubt ? "the last commits may or may not be stored" : "nothing was changed",
        ", and writes are refused until it works again");
    later = cells->flush_queue().Fail(batch, result, cells->NewCommit(), store_.quota());
    // Memory may now differ from storage, so these groups must be read again under a new token.
    if (is_in_doubt || absl::IsAborted(outcome)) {
      for (const std::shared_ptr<ShardLease>& shard_lease : groups)
        cells->Evict(*shard_lease, discarded);
    }
  }
  cells.unlock();
  batch.flush->Notify();
  if (later != nullptr) later->Notify();
  if (is_failing_ == outcome.ok()) {
    options_.warn(outcome.ok() ? options_.place + " can be written again" : result.message());
  }
  is_failing_ = !outcome.ok();
  return result;
}

bool Journal::OwesChanges() {
  // This waits for any flush that is under way, since that may fail and put its changes back.
  const Writer writer(*this);
  return store_.Lock()->flush_queue().has_periodic_changes();
}

absl::Status Journal::FlushAll() { return Writer(*this).Flush(/*with_periodic_changes=*/true); }

absl::Status Journal::SetDurability(const std::string& container, Durability mode,
                                    Extra change_rest, int64_t rest_bytes) {
  Writer writer(*this);
  LockedCells cells = store_.Lock();
  const std::shared_ptr<ShardLease> shard_lease = cells->shards().Of(container);
  if (shard_lease != nullptr && shard_lease->state != ShardLease::State::kOwned)
    return ContainerHasLeft();
  const Durability before = cells->policy().Of(container);
  const bool was_set = cells->policy().by_container.contains(container);
  Quota::Growth growth;
  if (!was_set) growth.Add(container, Quota::ChargeForRecord(container, "", 0));
  if (before != Durability::kOff) growth.Add(container, -rest_bytes);
  if (mode != Durability::kOff) growth.Add(container, rest_bytes);
  for (const std::shared_ptr<Cell>& cell : cells->CellsOf(container, ContainerMatch::kExactly))
    growth.Add(*cell, cell->state().get(), mode);
  ASSIGN_OR_RETURN(const Quota::Reservation room, store_.quota().Reserve(growth));
  cells->ChangeMode(container, mode);
  FlushQueue::Batch batch = cells->flush_queue().Take(true, cells->last_commit());
  cells.unlock();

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
  const absl::Status outcome = WriteBatch(writer, batch, groups, &extra);

  cells.lock();
  if (!outcome.ok()) cells->ChangeMode(container, was_set ? std::optional(before) : std::nullopt);
  return Settle(batch, groups, outcome, cells);
}

absl::Status Journal::Backup(const std::string& path,
                             absl::FunctionRef<absl::Status()> keep_going) {
  RETURN_IF_ERROR(FlushAll());
  return storage_->Backup(path, keep_going);
}

}  // namespace partita
