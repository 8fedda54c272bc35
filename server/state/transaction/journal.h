#ifndef PARTITA_SERVER_STATE_TRANSACTION_JOURNAL_H_
#define PARTITA_SERVER_STATE_TRANSACTION_JOURNAL_H_

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "server/device/timings.h"
#include "server/state/resources/loaded_records.h"
#include "server/state/resources/resource_writer.h"
#include "server/state/storage/storage.h"
#include "server/state/transaction/resource_store.h"
#include "tensor/allocator.h"

namespace partita {

// Keeps a store's resources in storage. One thread writes the backlog, so all
// the commits that arrive during one flush share the next. Thread-safe.
class Journal {
 public:
  struct Options {
    // For containers whose mode was never set.
    std::map<std::string, Durability, std::less<>> realm_durability;
    // Between periodic flushes, and between tries after a failure.
    std::chrono::milliseconds period{1000};
    // If not, as on a replica, the store stays empty until Adopt.
    bool loads_all = true;
    // For messages.
    std::string place = "the data directory";
    // Told of damage, and when storage fails or recovers.
    std::function<void(std::string_view)> warn = [](std::string_view) {};
  };
  // Writes other records in the same transaction as a flush.
  using Extra = absl::FunctionRef<absl::Status(Storage&)>;

  // Fills the store, which must be empty and outlive the journal.
  static absl::StatusOr<std::unique_ptr<Journal>> Open(std::unique_ptr<Storage> storage,
                                                       ResourceStore& store, Allocator& allocator,
                                                       Options options);

  // Stores nothing more. Call FlushAll first.
  ~Journal();

  std::vector<Contents::Record> TakeDefinitions() { return std::move(definitions_); }
  std::vector<Contents::Record> TakeModels() { return std::move(models_); }

  // Of the writes to storage, each of which holds a batch of commits.
  Timings write_times() const { return write_times_.Read(); }
  bool is_failing() const { return is_failing_; }
  // Whether some call has been answered whose changes are yet to be stored.
  bool OwesChanges();

  // These return once all that they promise is on disk.
  absl::Status FlushAll();
  // From off, stores the container's resources, and to off, erases them. In both cases
  // `change_rest` does the same for its other records, which the quota counts as `rest_bytes`.
  absl::Status SetDurability(const std::string& container, Durability mode, Extra change_rest,
                             int64_t rest_bytes = 0);
  // Of all that is committed. See Storage::Backup.
  absl::Status Backup(const std::string& path, absl::FunctionRef<absl::Status()> keep_going);

  // These three are for replicas. Every write for the group is fenced by `token`.
  void Adopt(const std::string& group, int64_t token, const Contents& contents);
  // Stores these groups and lets go of them. Gives the tokens of those that are gone. It keeps them
  // all if they cannot be stored, and unless it is `forced`, those that have state only in memory.
  std::vector<int64_t> Release(std::span<const std::string> groups, bool forced);
  // For when the leases are lost. What is not yet stored is lost too.
  void EvictAll();

 private:
  friend class WriteThrough;

  using Groups = std::set<std::shared_ptr<ShardLease>>;

  Journal(std::unique_ptr<Storage> storage, ResourceStore& store, Options options)
      : storage_(std::move(storage)), store_(store), options_(std::move(options)) {}

  absl::Status Load(Allocator& allocator);

  absl::Status WriteChange(Storage& storage, const FlushQueue::Change& change);

  void Serve();
  // These need `write_mutex_`.
  absl::Status FlushQueued(bool with_periodic_changes, const Extra* extra);
  absl::Status WriteBatch(const FlushQueue::Batch& batch, const Groups& groups, const Extra* extra);
  absl::Status Settle(FlushQueue::Batch& batch, const Groups& groups, const absl::Status& outcome,
                      std::unique_lock<std::mutex>& store_lock);
  static Groups GroupsOf(const FlushQueue::Batch& batch);

  const std::unique_ptr<Storage> storage_;
  ResourceStore& store_;
  const Options options_;
  std::vector<Contents::Record> definitions_;
  std::vector<Contents::Record> models_;

  // Held while storage is in use or a ShardLease's token changes, and before the store's mutex.
  std::mutex write_mutex_;
  ResourceWriter writer_;
  std::atomic<bool> is_failing_ = false;
  SharedTimings write_times_;
  // Guarded by the store's mutex.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_JOURNAL_H_
