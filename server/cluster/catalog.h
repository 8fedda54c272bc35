#ifndef PARTITA_SERVER_CLUSTER_CATALOG_H_
#define PARTITA_SERVER_CLUSTER_CATALOG_H_

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "server/cluster/copier.h"
#include "server/cluster/membership.h"
#include "server/state/contents.h"
#include "server/state/postgres_storage.h"

namespace partita {

// What every replica knows of every container: its functions, and whether copies of it are read.
// These have no owner. A change locks one row, whose number orders all changes. Thread-safe.
class Catalog {
 public:
  struct Update {
    std::string container;
    std::vector<Contents::Function> changed;
    // Has the name of every function that the container now has.
    const PostgresStorage::Stamps& all;
  };
  // False if memory ran out for some of it, so that it must hear of that again.
  using Listener = std::function<bool(const Update&)>;

  Catalog(const ReplicaSettings& settings, const Holdings& holdings, Membership& membership,
          Copier& copier)
      : settings_(settings),
        membership_(membership),
        copier_(copier),
        storage_(settings.ConnectionOptions(holdings)) {}

  // Before the first refresh. An empty one ends the calls to the last.
  void set_listener(Listener listener);
  // Returns once the listener has heard all that there is.
  absl::Status Refresh();
  // From then on, it refreshes when it is told of a new version.
  void Start();
  void Stop() { worker_.Stop(); }
  void NoteVersion(int64_t version) const;

  // `edit` runs when the listener is up to date and nobody else can change anything, and says
  // whether it has written. `committed` then runs before the listener next does. This succeeds once
  // every live replica has the change.
  absl::Status Change(const std::string& container,
                      absl::FunctionRef<absl::StatusOr<bool>(Storage&)> edit,
                      absl::FunctionRef<void()> committed);
  // Zero: only the owner serves it.
  absl::Status SetMaxStaleness(const std::string& container, std::chrono::milliseconds bound);

  // Within a transaction that has changed the container's functions. Gives the new version.
  static absl::StatusOr<int64_t> Announce(postgres::Connection& connection,
                                          std::string_view container);

 private:
  using Lock = std::unique_lock<std::timed_mutex>;

  absl::StatusOr<Lock> Acquire();
  // Gives the time until the next refresh, if no new version comes first.
  std::chrono::milliseconds RefreshAndPlanNext();
  absl::Status AwaitReplicas(int64_t version);
  // These need the mutex, and a transaction in which the catalog does not change.
  absl::Status ApplyChanges();
  absl::Status ApplyFunctions(const std::string& container);

  const ReplicaSettings& settings_;
  Membership& membership_;
  Copier& copier_;
  std::atomic<int64_t> version_ = 0;

  std::timed_mutex mutex_;
  PostgresStorage storage_;
  Listener listener_;
  std::map<std::string, PostgresStorage::Stamps> stamps_;
  // The containers that the listener could not take whole.
  std::set<std::string> incomplete_;
  int retry_ticks_ = 0;
  Worker worker_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_CATALOG_H_
