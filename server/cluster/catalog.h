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

// What every replica knows: each container's functions, whether copies of it are read, and the list
// of models. These have no owner. A change locks one row, whose number orders all changes.
// Thread-safe.
class Catalog {
 public:
  using Names = ChangedNames;
  struct Update {
    std::string container;
    std::vector<Contents::Record> changed;
    std::vector<std::string> removed;
  };
  // False if memory ran out for some of it, so that it must hear of that again.
  using Listener = std::function<bool(const Update&)>;
  // Gets all the records of models, and the version at which they last changed.
  using ModelListener = std::function<void(std::span<const Contents::Record>, int64_t)>;
  // Told how a transaction has ended, as Storage::Write tells it.
  using Ending = absl::FunctionRef<void(const absl::Status&)>;

  Catalog(const ReplicaSettings& settings, const LocalShards& shards, Membership& membership,
          CopyRefresher& copy_refresher)
      : settings_(settings),
        membership_(membership),
        copy_refresher_(copy_refresher),
        storage_(settings.ConnectionOptions(shards)) {}

  // Before the first refresh. An empty one ends the calls to the last.
  void set_listener(Listener listener);
  void set_model_listener(ModelListener listener);
  // Returns once the listener has heard all that there is.
  absl::Status Refresh();
  // The same, if it has not heard of that version yet.
  absl::Status CatchUp(int64_t version) {
    return version > version_ ? Refresh() : absl::OkStatus();
  }
  // From then on, it refreshes when it is told of a new version.
  void Start();
  void Stop() { worker_.Stop(); }
  void NoteVersion(int64_t version) const;

  // `edit` runs when the listener is up to date and nobody else can change anything, and says which
  // functions it has written. `end` then runs before the listener next does. Gives a version that
  // has the change.
  absl::StatusOr<int64_t> ChangeFunctions(const std::string& container,
                                          absl::FunctionRef<absl::StatusOr<Names>(Storage&)> edit,
                                          Ending end);
  // Succeeds once every live replica has that version.
  absl::Status AwaitReplicas(int64_t version);
  // Zero: only the owner serves it.
  absl::Status SetMaxStaleness(const std::string& container, std::chrono::milliseconds bound);

  // As ChangeFunctions.
  absl::StatusOr<int64_t> ChangeModels(absl::FunctionRef<absl::Status(Storage&)> write, Ending end);
  // Loading models takes any time, so each replica says by itself when it serves those of a
  // version, or why it cannot.
  absl::Status AcknowledgeModels(int64_t version, const absl::Status& outcome);
  // Waits until the other live replicas have said so. Gives the first one's refusal, or "".
  absl::StatusOr<std::string> AwaitModels(int64_t version, const Cancellation& cancellation);

  // Within a transaction that has changed the container's records. Gives the new version.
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
  // Without the names that have changed, it compares the whole container.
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
  // Of every function that the listener has. Zero if the stamp is not known.
  std::map<std::string, PostgresStorage::Stamps> stamps_;
  // The containers that the listener could not take whole.
  std::set<std::string> incomplete_;
  int retry_ticks_ = 0;
  Worker worker_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_CATALOG_H_
