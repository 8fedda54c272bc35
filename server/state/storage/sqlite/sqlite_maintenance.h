#ifndef PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_MAINTENANCE_H_
#define PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_MAINTENANCE_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "server/state/storage/sqlite/sqlite.h"

namespace partita {

// Checkpoints a database's write-ahead log, and gives unused space back to the file system. It does
// so on a thread of its own, in steps that hold up a write only briefly, and never wakes while
// there is nothing to do.
class SqliteMaintenance {
 public:
  // Whoever uses the connection must hold the mutex. Both must outlive the result.
  static absl::StatusOr<std::unique_ptr<SqliteMaintenance>> Start(const sqlite::Database& database,
                                                                  std::recursive_mutex& mutex,
                                                                  std::string path);
  ~SqliteMaintenance();

  // These are called around each transaction that writes, with the mutex held.
  void BeforeWrite();
  void AfterCommit();
  void AfterFailure();

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::recursive_mutex>;
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  SqliteMaintenance(const sqlite::Database& database, std::recursive_mutex& mutex,
                    std::string path);

  void Serve();
  // The rest needs the mutex. The methods that take a Lock release it for a while.
  void NoteLog();
  void NoteFreePages();
  void Checkpoint();
  void CheckpointBesideWrites(Lock& lock);
  void ShrinkLogAndCache(Lock& lock);
  void VacuumStep();
  void SetCacheSize(int64_t bytes);

  const sqlite::Database& database_;
  std::recursive_mutex& mutex_;
  const std::string path_;
  sqlite::Statement count_free_pages_;
  int64_t page_bytes_ = 0;
  const int64_t max_cache_bytes_;
  int64_t cache_bytes_ = 0;

  // The length of the log, which SQLite sets at each commit.
  int log_pages_ = 0;
  // The size of the log as of the previous commit.
  int64_t log_bytes_ = 0;
  // The size of the largest commit that is in the log.
  int64_t largest_commit_ = 0;
  bool needs_long_checkpoint_ = false;
  // Whichever thread next holds the mutex runs the checkpoint, so a busy writer cannot starve it.
  std::atomic<bool> needs_checkpoint_ = false;
  Clock::time_point shrink_due_ = kNever;

  // How many pages have stayed free since the vacuum was scheduled.
  int64_t unused_pages_ = 0;
  Clock::time_point vacuum_due_ = kNever;
  Clock::time_point last_scheduled_;
  Clock::duration vacuum_delay_{};
  int64_t pages_since_checkpoint_ = 0;
  std::optional<int64_t> pages_after_vacuum_;

  bool is_stopping_ = false;
  std::condition_variable_any changed_;
  std::thread thread_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_MAINTENANCE_H_
