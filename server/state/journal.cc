#include "server/state/journal.h"

#include <pthread.h>

#include "absl/cleanup/cleanup.h"
#include "kernels/tensor/errors.h"
#include "server/state/resource_codec.h"

namespace partita {
namespace {

using Clock = std::chrono::steady_clock;

absl::Status WriteChange(Storage& storage, const Backlog::Change& change) {
  const RecordKey key{.kind = RecordKind::kResource,
                      .container = change.cell->container(),
                      .name = change.cell->name()};
  if (change.state == nullptr) return storage.Erase(key, 0);
  // What is left of it stays as it is, for whoever wants to salvage it.
  if (change.state->kind() == DamagedState::kKind) return absl::OkStatus();
  if (!change.is_whole) {
    if (absl::StatusOr<RecordWriter> writer = RecordWriter::Appending(storage, key); writer.ok()) {
      for (const auto& delta : change.deltas) WriteDelta(*delta, *writer);
      return writer->Finish();
    }
  }
  RecordWriter writer = RecordWriter::Replacing(storage, key);
  RETURN_IF_ERROR(WriteState(*change.state, writer));
  return writer.Finish();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(std::unique_ptr<Storage> storage,
                                                       ResourceStore& store, Allocator& allocator,
                                                       Options options) {
  std::unique_ptr<Journal> journal(new Journal(std::move(storage), store, std::move(options)));
  RETURN_IF_ERROR(journal->Load(allocator));
  journal->thread_ = std::thread([self = journal.get()] { self->Serve(); });
  return journal;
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
  const Backlog& backlog = store_.backlog_;
  // Unset while there is nothing to wait for, so an idle daemon never wakes.
  std::optional<Clock::time_point> due;
  std::unique_lock lock(store_.mutex_);
  while (!stopping_) {
    if (!due && (backlog.has_periodic_changes() || !backlog.failure().ok()))
      due = Clock::now() + options_.period;
    const bool is_due = due && Clock::now() >= *due;
    if (is_due || backlog.is_awaited()) {
      if (is_due) due.reset();
      const bool was_healthy = backlog.failure().ok();
      lock.unlock();
      {
        const std::lock_guard write_lock(write_mutex_);
        // A second try at once: often only one large write did not fit.
        if (!FlushBacklog(is_due, nullptr).ok() && was_healthy)
          FlushBacklog(true, nullptr).IgnoreError();
      }
      lock.lock();
    } else if (due) {
      store_.backlog_changed_.wait_until(lock, *due);
    } else {
      store_.backlog_changed_.wait(lock);
    }
  }
}

absl::Status Journal::WriteBatch(const Backlog::Batch& batch, const Extra* extra) {
  if (batch.changes.empty() && extra == nullptr && !is_failing_) return absl::OkStatus();
  const absl::Cleanup time = [this, start = Clock::now()] { write_times_.AddSince(start); };
  return storage_->Write([&]() -> absl::Status {
    // Shows whether the disk is back, and buries the write that failed.
    if (is_failing_)
      RETURN_IF_ERROR(WriteRecord(*storage_, {.kind = RecordKind::kProbe},
                                  absl::StrCat(Clock::now().time_since_epoch().count())));
    if (extra != nullptr) RETURN_IF_ERROR((*extra)(*storage_));
    for (const Backlog::Change& change : batch.changes)
      RETURN_IF_ERROR(WriteChange(*storage_, change));
    return absl::OkStatus();
  });
}

// Releases the store's lock.
absl::Status Journal::Settle(Backlog::Batch& batch, const absl::Status& outcome,
                             std::unique_lock<std::mutex>& store_lock) {
  absl::Status result;
  Receipt later;
  if (outcome.ok()) {
    store_.backlog_.Confirm(batch);
  } else {
    result = Error(absl::StatusCode::kUnavailable,
                   "cannot write to the data directory: ", outcome.message(),
                   "; nothing was changed, and writes are refused until it works again");
    later = store_.backlog_.Fail(batch, result, ++store_.last_commit_);
    store_.backlog_changed_.notify_all();
  }
  store_lock.unlock();
  batch.flush->Notify();
  if (later != nullptr) later->Notify();
  if (is_failing_ == outcome.ok()) {
    options_.warn(outcome.ok() ? "the data directory can be written again" : result.message());
  }
  is_failing_ = !outcome.ok();
  return result;
}

absl::Status Journal::FlushBacklog(bool with_periodic_changes, const Extra* extra) {
  std::unique_lock lock(store_.mutex_);
  Backlog::Batch batch =
      store_.backlog_.Take(with_periodic_changes || is_failing_, store_.last_commit_);
  lock.unlock();
  const absl::Status outcome = WriteBatch(batch, extra);
  lock.lock();
  return Settle(batch, outcome, lock);
}

absl::Status Journal::FlushAll() {
  const std::lock_guard write_lock(write_mutex_);
  return FlushBacklog(true, nullptr);
}

absl::Status Journal::Write(Extra extra) {
  const std::lock_guard write_lock(write_mutex_);
  return FlushBacklog(false, &extra);
}

absl::Status Journal::SetDurability(const std::string& container, Durability mode,
                                    Extra store_rest) {
  const std::lock_guard write_lock(write_mutex_);
  std::unique_lock lock(store_.mutex_);
  const Durability before = store_.policy_.Of(container);
  store_.policy_.by_container[container] = mode;
  store_.ApplyPolicy(container);
  Backlog::Batch batch = store_.backlog_.Take(true, store_.last_commit_);
  lock.unlock();

  const auto write_mode = [&](Storage& storage) -> absl::Status {
    if (before == Durability::kOff || mode == Durability::kOff) {
      RETURN_IF_ERROR(storage.EraseContainer(container));
      RETURN_IF_ERROR(storage.EraseContainer(absl::StrCat(kRequestsPrefix, container)));
      if (mode != Durability::kOff) RETURN_IF_ERROR(store_rest(storage));
    }
    return WriteRecord(storage, {.kind = RecordKind::kDurability, .container = container},
                       DurabilityName(mode));
  };
  const Extra extra = write_mode;
  const absl::Status outcome = WriteBatch(batch, &extra);

  lock.lock();
  if (!outcome.ok()) {
    store_.policy_.by_container[container] = before;
    store_.ApplyPolicy(container);
  }
  return Settle(batch, outcome, lock);
}

absl::Status Journal::Backup(const std::string& path,
                             absl::FunctionRef<absl::Status()> keep_going) {
  RETURN_IF_ERROR(FlushAll());
  return storage_->Backup(path, keep_going);
}

}  // namespace partita
