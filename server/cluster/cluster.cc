#include "server/cluster/cluster.h"

#include "server/state/storage/postgres/postgres_schema.h"
#include "tensor/errors.h"

namespace partita {

absl::StatusOr<std::unique_ptr<Storage>> Cluster::OpenStorage(const ReplicaSettings& settings,
                                                              const LocalShards& shards) {
  auto storage = std::make_unique<PostgresStorage>(settings.ConnectionOptions(shards));
  RETURN_IF_ERROR(WithContext(PrepareSchema(storage->connection()), "cannot use PostgreSQL"));
  return storage;
}

Cluster::Cluster(ReplicaSettings settings, LocalState local)
    : settings_(std::move(settings)),
      membership_(settings_, local.store.shards(),
                  {.expelled = [this] { shard_manager_.LoseAll(); },
                   .heard =
                       [this](int64_t catalog_version) {
                         catalog_.NoteVersion(catalog_version);
                         shard_manager_.Rebalance();
                       }}),
      leases_(settings_, local.store.shards()),
      shard_manager_(settings_, local, membership_, leases_,
                     [this](int64_t version) { return catalog_.CatchUp(version); }),
      router_(settings_, local.store.shards(), membership_, leases_, shard_manager_),
      copy_refresher_(settings_, local),
      catalog_(settings_, local.store.shards(), membership_, copy_refresher_),
      container_lister_(settings_, local.store.shards(), membership_) {
  local.store.shards().ShareThrough(router_);
}

absl::Status Cluster::Join(Replica self) {
  // Before joining, since changes wait for every replica; and after, to miss none.
  RETURN_IF_ERROR(catalog_.Refresh());
  RETURN_IF_ERROR(membership_.Join(std::move(self)));
  RETURN_IF_ERROR(catalog_.Refresh());
  catalog_.Start();
  shard_manager_.Start();
  copy_refresher_.Start();
  return absl::OkStatus();
}

void Cluster::HandOver() {
  membership_.BeginLeaving();
  shard_manager_.Vacate();
}

void Cluster::Leave() {
  copy_refresher_.Stop();
  catalog_.Stop();
  shard_manager_.Stop();
  membership_.Leave();
}

}  // namespace partita
