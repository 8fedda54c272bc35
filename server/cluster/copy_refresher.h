#ifndef PARTITA_SERVER_CLUSTER_COPY_REFRESHER_H_
#define PARTITA_SERVER_CLUSTER_COPY_REFRESHER_H_

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "server/cluster/shard_manager.h"

namespace partita {

// Keeps read-only copies of the containers that allow stale reads. A copy is valid for its
// staleness bound, counted from just before PostgreSQL was asked, so one that cannot be refreshed
// simply expires. Thread-safe.
class CopyRefresher {
 public:
  CopyRefresher(const ReplicaSettings& settings, LocalState local)
      : settings_(settings),
        local_(local),
        storage_(settings.ConnectionOptions(local.store.shards())) {}

  void Start();
  void Stop() { worker_.Stop(); }

  // These two enclose each change of the container in the catalog. A copy is served only with the
  // functions of the version that it was read at. A bound of zero means no copy.
  void Suspend(const std::string& container);
  void Resume(const std::string& container, std::chrono::milliseconds bound, int64_t version);

 private:
  struct Copy {
    std::chrono::milliseconds bound{};
    // The container's version in the catalog, as this replica has it. Zero while it is suspended.
    std::atomic<int64_t> version = 0;
    std::atomic<bool> is_resumed = false;
    // Only the worker uses these two. With no stamps, the next refresh reads all.
    LeaseClock::Time due{};
    std::optional<PostgresStorage::Stamps> stamps;
  };

  Worker::Rest RefreshThoseDue();
  absl::Status Refresh(const std::string& container, const std::shared_ptr<Copy>& copy);
  absl::StatusOr<int64_t> ReadVersion(const std::string& container);
  // Runs `change` and returns its result, unless the copy has been replaced meanwhile.
  bool IfCurrent(const std::string& container, const std::shared_ptr<Copy>& copy,
                 absl::FunctionRef<bool()> change);

  const ReplicaSettings& settings_;
  const LocalState local_;
  PostgresStorage storage_;
  // Taken before the store's mutex.
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Copy>> copies_;
  Worker worker_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_COPY_REFRESHER_H_
