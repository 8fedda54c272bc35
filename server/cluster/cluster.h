#ifndef PARTITA_SERVER_CLUSTER_CLUSTER_H_
#define PARTITA_SERVER_CLUSTER_CLUSTER_H_

#include <memory>

#include "server/cluster/catalog.h"
#include "server/cluster/container_lister.h"
#include "server/cluster/router.h"

namespace partita {

// This daemon as one of the replicas on a PostgreSQL database. Thread-safe.
class Cluster {
 public:
  // Checks or creates the tables, and returns the storage for a journal that loads nothing at
  // start-up.
  static absl::StatusOr<std::unique_ptr<Storage>> OpenStorage(const ReplicaSettings& settings,
                                                              const LocalShards& shards);

  // The store must have no cell yet.
  Cluster(ReplicaSettings settings, LocalState local);
  ~Cluster() { Leave(); }

  // Makes this replica a member, on which groups can be placed. The id in `self` is replaced by
  // that of the settings.
  absl::Status Join(Replica self);
  // Gives the others this replica's containers. Calls for them can still be forwarded.
  void HandOver();
  // Gives up the remaining leases. Their state should have been flushed first.
  void Leave();

  const ReplicaSettings& settings() const { return settings_; }
  const Membership& membership() const { return membership_; }
  ShardManager& shard_manager() { return shard_manager_; }
  Router& router() { return router_; }
  Catalog& catalog() { return catalog_; }
  ContainerLister& container_lister() { return container_lister_; }

 private:
  const ReplicaSettings settings_;
  Membership membership_;
  LeaseTable leases_;
  ShardManager shard_manager_;
  Router router_;
  CopyRefresher copy_refresher_;
  Catalog catalog_;
  ContainerLister container_lister_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_CLUSTER_H_
