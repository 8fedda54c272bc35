#ifndef PARTITA_SERVER_CLUSTER_CATALOG_H_
#define PARTITA_SERVER_CLUSTER_CATALOG_H_

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kernels/framework/cancellation.h"
#include "server/cluster/change_log.h"
#include "server/cluster/copy_refresher.h"
#include "server/cluster/membership.h"
#include "server/state/resources/loaded_records.h"
#include "server/state/storage/postgres/postgres_storage.h"

namespace partita {

// The metadata that every replica holds: each container's functions, its staleness bound, and the
// list of models. It has no owner. A change locks one row in PostgreSQL, whose version number
// orders all changes. Thread-safe.
class Catalog {
 public:
  using Names = ChangedNames;
  struct Update {
    std::string container;
    std::vector<LoadedRecords::Record> changed;
    std::vector<std::string> removed;
  };
  // Returns false if memory ran out for a part of the update, which must then be delivered again.
  using Listener = std::function<bool(const Update&)>;
  // Gets all the records of models, and the version at which they last changed.
  using ModelListener = std::function<void(std::span<const LoadedRecords::Record>, int64_t)>;
  // Receives the outcome of a transaction, as Storage::Write returns it.
  using Ending = absl::FunctionRef<void(const absl::Status&)>;

  Catalog(const ReplicaSettings& settings, const LocalShards& shards, Membership& membership,
          CopyRefresher& copy_refresher)
      : settings_(settings),
        membership_(membership),
        copy_refresher_(copy_refresher),
        storage_(settings.ConnectionOptions(shards)) {}

  // Must precede the first refresh. An empty listener removes the previous one.
  void set_listener(Listener listener);
  void set_model_listener(ModelListener listener);
  // Returns once the listener has received every change.
  absl::Status Refresh();
  // Refreshes only if that version has not been applied yet.
  absl::Status CatchUp(int64_t version) {
    return version > version_ ? Refresh() : absl::OkStatus();
  }
  // Starts a thread that refreshes whenever NoteVersion reports a new version.
  void Start();
  void Stop() { worker_.Stop(); }
  void NoteVersion(int64_t version) const;

  // Runs `edit` while the listener is up to date and no other replica can change the catalog.
  // `edit` returns the names of the functions that it has written. `end` then runs before the
  // listener next does. Returns a version that includes the change.
  absl::StatusOr<int64_t> ChangeFunctions(const std::string& container,
                                          absl::FunctionRef<absl::StatusOr<Names>(Storage&)> edit,
                                          Ending end);
  // Succeeds once every live replica has that version.
  absl::Status AwaitReplicas(int64_t version);
  // Sets how stale a copy of the container may be. With zero, only the owner serves it.
  absl::Status SetMaxStaleness(const std::string& container, std::chrono::milliseconds bound);

  // Like ChangeFunctions, for the list of models.
  absl::StatusOr<int64_t> ChangeModels(absl::FunctionRef<absl::Status(Storage&)> write, Ending end);
  // Loading models can take any time, so each replica reports separately that it serves those of a
  // version, or why it cannot.
  absl::Status AcknowledgeModels(int64_t version, const absl::Status& outcome);
  // Waits until the other live replicas have acknowledged that version. Returns one's refusal, or
  // an empty string.
  absl::StatusOr<std::string> AwaitModels(int64_t version, const Cancellation& cancellation);

  // Advances the catalog's version, within a transaction that has changed the container's records,
  // and returns the new one.
  static absl::StatusOr<int64_t> Announce(postgres::Connection& connection,
                                          std::string_view container);

 private:
  using Lock = std::unique_lock<std::timed_mutex>;

  absl::StatusOr<Lock> Acquire();
  // Gives the time until the next refresh, if no new version comes first.
  std::chrono::milliseconds RefreshAndPlanNext();
  // `edit` gives nothing if it has written nothing.
  absl::StatusOr<int64_t> Change(const std::string& container,
                                 absl::FunctionRef<absl::StatusOr<std::optional<Names>>()> edit,
                                 Ending end);
  absl::Status PollReplicas(int64_t version);
  // These need the mutex, and a transaction in which the catalog does not change.
  absl::Status ApplyChanges();
  // If `names` is null, this compares the whole container to find what has changed.
  absl::Status ApplyFunctions(const std::string& container, const Names* names);
  absl::Status ApplyModels(int64_t version);
  void NoteNames(const std::string& container, const Names& names);

  const ReplicaSettings& settings_;
  Membership& membership_;
  CopyRefresher& copy_refresher_;
  std::atomic<int64_t> version_ = 0;

  std::timed_mutex mutex_;
  PostgresStorage storage_;
  Listener listener_;
  ModelListener model_listener_;
  // The stamp of every function that the listener has, or zero if it is not known.
  std::map<std::string, PostgresStorage::Stamps> stamps_;
  // The containers of whose functions the listener could not take all.
  std::set<std::string> incomplete_;
  int retry_ticks_ = 0;
  Worker worker_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_CATALOG_H_
