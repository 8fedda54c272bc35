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

// Makes a store's commits durable, and recovers them at start-up. One thread writes the FlushQueue
// to storage, so all the commits that arrive during one flush share the next (group commit).
// Thread-safe.
class Journal {
 public:
  struct Options {
    // The durability of containers whose own was never set.
    DurabilityPolicy::Modes realm_durability;
    // The time between periodic flushes, and between retries after a failure.
    std::chrono::milliseconds period{1000};
    // If false, as on a replica, the store stays empty until Adopt.
    bool loads_all = true;
    // What messages call the storage.
    std::string place = "the data directory";
    // Receives reports of corruption, and of storage failing or recovering.
    std::function<void(std::string_view)> warn = [](std::string_view) {};
  };
  // Writes other records in the same storage transaction as a flush.
  using Extra = absl::FunctionRef<absl::Status(Storage&)>;

  // The exclusive right to write. While one exists, the journal flushes nothing else, and no
  // group's fencing token changes. It must be made before the store's mutex is taken.
  class Writer {
   public:
    explicit Writer(Journal& journal) : journal_(journal), lock_(journal.write_mutex_) {}

    // Stores the queued commits, and `extra` if it is not null, in one storage transaction.
    absl::Status Flush(bool with_periodic_changes, const Extra* extra = nullptr);
    // Writes one resource within a transaction of `storage`, which need not be the journal's.
    absl::Status WriteResource(Storage& storage, const Cell& cell, const ResourceState* state,
                               ResourceWriter::Deltas deltas = {});

   private:
    Journal& journal_;
    const std::lock_guard<std::mutex> lock_;
  };

  // Fills the store, which must be empty and outlive the journal.
  static absl::StatusOr<std::unique_ptr<Journal>> Open(std::unique_ptr<Storage> storage,
                                                       ResourceStore& store, Allocator& allocator,
                                                       Options options);

  // Stores nothing more. Call FlushAll first.
  ~Journal();

  ResourceStore& store() const { return store_; }

  // The functions and models that Open has read.
  std::vector<LoadedRecords::Record> TakeDefinitions() { return std::move(definitions_); }
  std::vector<LoadedRecords::Record> TakeModels() { return std::move(models_); }

  // How long the writes to storage took, each of which holds a batch of commits.
  Timings write_times() const { return write_times_.Read(); }
  bool is_failing() const { return is_failing_; }
  // Whether some call has been answered whose changes are yet to be stored.
  bool OwesChanges();

  // These three return once their work is on disk.
  absl::Status FlushAll();
  // A change from off stores the container's resources, and one to off erases them. In both cases
  // `change_rest` does the same for its other records, which the quota counts as `rest_bytes`.
  absl::Status SetDurability(const std::string& container, Durability mode, Extra change_rest,
                             int64_t rest_bytes = 0);
  // Copies all that is committed. See Storage::Backup.
  absl::Status Backup(const std::string& path, absl::FunctionRef<absl::Status()> keep_going);

  // These three are for replicas. Adopt makes this one the owner of a group, and fences every later
  // write of the group with `token`.
  void Adopt(const std::string& group, int64_t token, const LoadedRecords& contents);
  // Flushes these groups and evicts them, and returns the tokens of those that are gone. All stay
  // if the flush fails. Unless `forced`, so do those that have state only in memory.
  std::vector<int64_t> Release(std::span<const std::string> groups, bool forced);
  // Evicts every group once the leases are lost. What is not yet stored is lost too.
  void EvictAll();

 private:
  using Groups = std::set<std::shared_ptr<ShardLease>>;

  Journal(std::unique_ptr<Storage> storage, ResourceStore& store, Options options)
      : storage_(std::move(storage)), store_(store), options_(std::move(options)) {}

  static Groups GroupsOf(const FlushQueue::Batch& batch);

  absl::Status Load(Allocator& allocator);
  void Serve();

  // Writes a batch in one storage transaction, fenced by the tokens of `groups`.
  absl::Status WriteBatch(Writer& writer, const FlushQueue::Batch& batch, const Groups& groups,
                          const Extra* extra);
  // Confirms or rolls back the batch, releases the store's mutex, and wakes the replies that wait.
  // A Writer must exist.
  absl::Status Settle(FlushQueue::Batch& batch, const Groups& groups, const absl::Status& outcome,
                      LockedCells& cells);

  const std::unique_ptr<Storage> storage_;
  ResourceStore& store_;
  const Options options_;
  std::vector<LoadedRecords::Record> definitions_;
  std::vector<LoadedRecords::Record> models_;

  // Held by a Writer. It guards `resource_writer_`, and every use of `storage_` but a backup.
  std::mutex write_mutex_;
  ResourceWriter resource_writer_;
  std::atomic<bool> is_failing_ = false;
  SharedTimings write_times_;
  // Guarded by the store's mutex.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_JOURNAL_H_
