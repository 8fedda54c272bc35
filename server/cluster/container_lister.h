#ifndef PARTITA_SERVER_CLUSTER_CONTAINER_LISTER_H_
#define PARTITA_SERVER_CLUSTER_CONTAINER_LISTER_H_

#include <chrono>
#include <map>
#include <mutex>
#include <span>
#include <string>

#include "server/cluster/membership.h"
#include "server/state/storage/postgres/postgres_storage.h"

namespace partita {

// Lists the containers of all replicas, from PostgreSQL. Any client may ask for that, so it has a
// connection of its own. Thread-safe.
class ContainerLister {
 public:
  // `owners` is keyed by group, and the other maps by container.
  struct Overview {
    std::map<std::string, int64_t> resource_counts;
    std::map<std::string, Durability> modes;
    std::map<std::string, std::chrono::milliseconds> max_staleness;
    std::map<std::string, std::string, std::less<>> owners;
  };

  ContainerLister(const ReplicaSettings& settings, const LocalShards& shards,
                  const Membership& membership)
      : settings_(settings),
        membership_(membership),
        storage_(settings.ConnectionOptions(shards)) {}

  absl::StatusOr<Overview> Take(std::span<const std::string_view> realms);

 private:
  // These need the mutex.
  absl::Status CountRecords(std::string_view realm, Overview& overview);
  absl::Status ReadBoundsAndOwners(Overview& overview);

  const ReplicaSettings& settings_;
  const Membership& membership_;
  std::timed_mutex mutex_;
  PostgresStorage storage_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_CONTAINER_LISTER_H_
