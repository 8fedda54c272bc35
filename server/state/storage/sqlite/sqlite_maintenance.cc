#include "server/state/storage/sqlite/sqlite_maintenance.h"

#include <malloc.h>
#include <pthread.h>

#include <algorithm>
#include <filesystem>

#include "tensor/errors.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

using std::chrono::seconds;

constexpr int64_t kMiB = 1 << 20;

// A checkpoint copies a page once, however often the log has it. Where commits rewrite the same
// pages, as training steps do, checkpointing every eighth commit thus adds an eighth to the writes,
// instead of doubling them.
constexpr int64_t kCommitsPerLog = 8;
constexpr int64_t kLeastLogBytes = 16 * kMiB;
constexpr int64_t kMostLogBytes = 256 * kMiB;

// A commit that outgrows the cache has to read back and checksum again what it has spilled.
constexpr int64_t kLeastCacheBytes = 2 * kMiB;
constexpr int64_t kMostCacheBytes = 64 * kMiB;

// Space that has not been used for this long is given back. The delay doubles whenever the file has
// had to grow again, and is reset after a quiet time.
constexpr seconds kLeastDelay(2);
constexpr seconds kMostDelay(64);
constexpr seconds kQuietTime(300);
constexpr seconds kRetryDelay(10);
constexpr seconds kTimeAtExit(2);

constexpr int64_t kLeastVacuumBytes = 4 * kMiB;
constexpr int64_t kVacuumStepBytes = 8 * kMiB;
// The file shrinks at a checkpoint, which takes as long as freeing that much does.
constexpr int64_t kVacuumBytesPerCheckpoint = 64 * kMiB;

int64_t MostCacheBytes() {
  const auto share = static_cast<int64_t>(HeapGuard::limit() / 16);
  return share == 0 ? kMostCacheBytes : std::clamp(share, kLeastCacheBytes, kMostCacheBytes);
}

int64_t SizeOfLog(const std::string& path) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path + "-wal", error);
  return error ? 0 : static_cast<int64_t>(size);
}

absl::Status CopyLogIntoDatabase(const std::string& path) {
  ASSIGN_OR_RETURN(const auto database, sqlite::Database::Open(path, /*may_create=*/false));
  RETURN_IF_ERROR(database.Execute("PRAGMA wal_checkpoint(PASSIVE)"));
  // SQLite leaves this to the next checkpoint if the log has grown meanwhile.
  return database.SyncFile();
}

}  // namespace

SqliteMaintenance::SqliteMaintenance(const sqlite::Database& database, std::recursive_mutex& mutex,
                                     std::string path)
    : database_(database),
      mutex_(mutex),
      path_(std::move(path)),
      max_cache_bytes_(MostCacheBytes()),
      vacuum_delay_(kLeastDelay) {}

absl::StatusOr<std::unique_ptr<SqliteMaintenance>> SqliteMaintenance::Start(
    const sqlite::Database& database, std::recursive_mutex& mutex, std::string path) {
  std::unique_ptr<SqliteMaintenance> self(new SqliteMaintenance(database, mutex, std::move(path)));
  ASSIGN_OR_RETURN(self->page_bytes_, database.QueryInteger("PRAGMA page_size"));
  // Free pages count only where they can be given back.
  ASSIGN_OR_RETURN(const bool can_vacuum, database.HasIncrementalVacuum());
  ASSIGN_OR_RETURN(self->count_free_pages_,
                   database.Prepare(can_vacuum ? "PRAGMA freelist_count" : "SELECT 0"));
  RETURN_IF_ERROR(database.Execute(
      absl::StrCat("PRAGMA cache_spill = ", self->max_cache_bytes_ / self->page_bytes_,
                   "; PRAGMA cache_spill = ON")
          .c_str()));
  self->SetCacheSize(kLeastCacheBytes);
  database.TakeOverCheckpoints(&self->log_pages_);
  // Catches up on what the previous daemon left undone.
  self->NoteFreePages();
  if (SizeOfLog(self->path_) > kLeastLogBytes) self->shrink_due_ = Clock::now() + kLeastDelay;
  self->thread_ = std::thread([raw = self.get()] { raw->Serve(); });
  return self;
}

SqliteMaintenance::~SqliteMaintenance() {
  if (!thread_.joinable()) return;
  {
    const Lock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
  // Closing the connection then checkpoints the log, and deletes it.
  const Clock::time_point limit = Clock::now() + kTimeAtExit;
  while (vacuum_due_ != kNever && Clock::now() < limit) VacuumStep();
  database_.TakeOverCheckpoints(nullptr);
}

void SqliteMaintenance::BeforeWrite() {
  if (needs_checkpoint_) Checkpoint();
}

void SqliteMaintenance::AfterCommit() {
  const auto next_task = [&] { return std::min(shrink_due_, vacuum_due_); };
  const Clock::time_point before = next_task();
  NoteLog();
  NoteFreePages();
  if (needs_checkpoint_ || needs_long_checkpoint_ || next_task() < before) changed_.notify_all();
}

// The log may be what has filled the disk.
void SqliteMaintenance::AfterFailure() {
  shrink_due_ = Clock::now();
  changed_.notify_all();
}

void SqliteMaintenance::NoteLog() {
  const int64_t bytes = std::exchange(log_pages_, 0) * page_bytes_;
  if (bytes == 0) return;
  // The log has started over.
  if (bytes <= log_bytes_) log_bytes_ = largest_commit_ = 0;
  const int64_t commit = bytes - std::exchange(log_bytes_, bytes);
  largest_commit_ = std::max(largest_commit_, commit);
  if (commit > kLeastCacheBytes || bytes > 2 * kLeastLogBytes) {
    if (commit > kLeastCacheBytes || shrink_due_ == kNever)
      shrink_due_ = Clock::now() + kLeastDelay;
    // The next commit may well change the same pages.
    SetCacheSize(std::clamp(commit + commit / 4, cache_bytes_, max_cache_bytes_));
  }
  const int64_t limit = std::clamp(largest_commit_ * kCommitsPerLog, kLeastLogBytes, kMostLogBytes);
  if (bytes < limit || needs_long_checkpoint_) return;
  // Writes wait for a checkpoint only if it is short, or costs about what each of them does.
  const bool is_recurring = commit >= largest_commit_ / 2 && largest_commit_ <= bytes / 3;
  if (bytes <= 2 * kLeastLogBytes || is_recurring) {
    needs_checkpoint_ = true;
  } else {
    needs_long_checkpoint_ = true;
  }
}

void SqliteMaintenance::NoteFreePages() {
  const int64_t free = count_free_pages_.QueryInteger().value_or(0);
  const bool is_much = free * page_bytes_ >= kLeastVacuumBytes;
  const Clock::time_point now = Clock::now();
  if (vacuum_due_ != kNever) {
    unused_pages_ = std::min(unused_pages_, free);
    // A vacuum that has started goes on to the end.
    if (unused_pages_ > 0 && (is_much || now >= vacuum_due_)) return;
    vacuum_due_ = kNever;
  }
  if (!is_much) return;
  const int64_t pages = database_.QueryInteger("PRAGMA page_count").value_or(0);
  const int64_t growth = pages - std::exchange(pages_after_vacuum_, std::nullopt).value_or(pages);
  if (now - std::exchange(last_scheduled_, now) > kQuietTime) {
    vacuum_delay_ = kLeastDelay;
  } else if (growth * page_bytes_ >= kLeastVacuumBytes) {
    vacuum_delay_ = std::min<Clock::duration>(2 * vacuum_delay_, kMostDelay);
  }
  unused_pages_ = free;
  vacuum_due_ = now + vacuum_delay_;
}

void SqliteMaintenance::Serve() {
  pthread_setname_np(pthread_self(), "partita-sqlite");
  Lock lock(mutex_);
  while (!is_stopping_) {
    const Clock::time_point now = Clock::now();
    if (needs_checkpoint_) {
      Checkpoint();
    } else if (needs_long_checkpoint_) {
      CheckpointBesideWrites(lock);
    } else if (now >= vacuum_due_) {
      VacuumStep();
      // Writes get at least half of the time.
      changed_.wait_for(lock, Clock::now() - now, [&] { return is_stopping_; });
    } else if (now >= shrink_due_) {
      ShrinkLogAndCache(lock);
    } else if (const Clock::time_point due = std::min(vacuum_due_, shrink_due_); due != kNever) {
      changed_.wait_until(lock, due);
    } else {
      changed_.wait(lock);
    }
  }
}

// If it fails, or a backup holds it back, the next commit asks for another.
void SqliteMaintenance::Checkpoint() {
  needs_checkpoint_ = false;
  if (database_.Checkpoint(/*truncates=*/false).ok()) log_bytes_ = largest_commit_ = 0;
}

// The log starts over only after a checkpoint that no write has overlapped. So a short one follows.
void SqliteMaintenance::CheckpointBesideWrites(Lock& lock) {
  needs_long_checkpoint_ = true;
  lock.unlock();
  needs_checkpoint_ = CopyLogIntoDatabase(path_).ok();
  lock.lock();
  needs_long_checkpoint_ = false;
}

void SqliteMaintenance::ShrinkLogAndCache(Lock& lock) {
  const Clock::time_point due = shrink_due_;
  CheckpointBesideWrites(lock);
  // A large commit has come meanwhile.
  if (shrink_due_ != due) return;
  Checkpoint();
  shrink_due_ = database_.Checkpoint(/*truncates=*/true).ok() ? kNever : Clock::now() + kRetryDelay;
  SetCacheSize(kLeastCacheBytes);
  lock.unlock();
  malloc_trim(0);
  lock.lock();
}

void SqliteMaintenance::VacuumStep() {
  const int64_t pages = std::min(unused_pages_, kVacuumStepBytes / page_bytes_);
  if (!database_.Execute(absl::StrCat("PRAGMA incremental_vacuum(", pages, ")").c_str()).ok()) {
    // The next commit schedules it again.
    vacuum_due_ = kNever;
    return;
  }
  NoteLog();
  unused_pages_ -= pages;
  pages_since_checkpoint_ += pages;
  if (pages_since_checkpoint_ * page_bytes_ >= kVacuumBytesPerCheckpoint) {
    pages_since_checkpoint_ = 0;
    needs_long_checkpoint_ = true;
  }
  if (unused_pages_ > 0) return;
  shrink_due_ = Clock::now();
  pages_after_vacuum_.reset();
  NoteFreePages();
  pages_after_vacuum_ = database_.QueryInteger("PRAGMA page_count").value_or(0);
}

void SqliteMaintenance::SetCacheSize(int64_t bytes) {
  if (std::exchange(cache_bytes_, bytes) == bytes) return;
  database_.Execute(absl::StrCat("PRAGMA cache_size = ", bytes / page_bytes_).c_str())
      .IgnoreError();
}

}  // namespace partita
