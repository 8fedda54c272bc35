#ifndef PARTITA_SERVER_CLUSTER_ROUTER_H_
#define PARTITA_SERVER_CLUSTER_ROUTER_H_

#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/cluster/shard_manager.h"

namespace partita {

// Handles a call that needs groups which this replica does not own: it either has them loaded here,
// or names the replica to forward the call to. Thread-safe.
class Router final : public Ownership {
 public:
  Router(const ReplicaSettings& settings, LocalShards& shards, const Membership& membership,
         LeaseTable& leases, ShardManager& shard_manager)
      : settings_(settings),
        shards_(shards),
        membership_(membership),
        leases_(leases),
        shard_manager_(shard_manager) {}

  absl::Status AcquireLeases(std::span<const std::string> groups, const Cancellation& cancellation,
                             Redirect* redirect) override;

  // Forgets the cached routes of these groups, after a replica has refused a forwarded call.
  void InvalidateRoutes(std::span<const std::string> groups);

 private:
  // Both give null while some group waits for its last owner's lease to run out.
  absl::StatusOr<const Replica*> DestinationOf(std::span<const std::string> groups,
                                               const std::shared_ptr<const Replicas>& live,
                                               bool comes_from_client);
  absl::StatusOr<const Replica*> DestinationOf(const std::string& group,
                                               const std::shared_ptr<const Replicas>& live,
                                               bool comes_from_client);

  const ReplicaSettings& settings_;
  LocalShards& shards_;
  const Membership& membership_;
  LeaseTable& leases_;
  ShardManager& shard_manager_;

  std::mutex mutex_;
  // A cache of which replica owns which group, valid while the live replicas are `routes_among_`. A
  // wrong entry costs only a hop.
  absl::flat_hash_map<std::string, int64_t> routes_;
  std::shared_ptr<const Replicas> routes_among_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_ROUTER_H_
