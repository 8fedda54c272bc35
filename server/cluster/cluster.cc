#include "server/cluster/cluster.h"

#include "server/state/storage/postgres/postgres_schema.h"
#include "tensor/errors.h"

namespace partita {

absl::StatusOr<std::unique_ptr<Storage>> Cluster::OpenStorage(const ReplicaSettings& settings,
                                                              const Holdings& holdings) {
  auto storage = std::make_unique<PostgresStorage>(settings.ConnectionOptions(holdings));
  RETURN_IF_ERROR(WithContext(PrepareSchema(storage->connection()), "cannot use PostgreSQL"));
  return storage;
}

Cluster::Cluster(ReplicaSettings settings, LocalState local)
    : settings_(std::move(settings)),
      membership_(settings_, local.store.holdings(),
                  {.expelled = [this] { tenancy_.LoseAll(); },
                   .heard =
                       [this](int64_t catalog_version) {
                         catalog_.NoteVersion(catalog_version);
                         tenancy_.Rebalance();
                       }}),
      leases_(settings_, local.store.holdings()),
      tenancy_(settings_, local, membership_, leases_,
               [this](int64_t version) { return catalog_.CatchUp(version); }),
      router_(settings_, local.store.holdings(), membership_, leases_, tenancy_),
      copier_(settings_, local),
      catalog_(settings_, local.store.holdings(), membership_, copier_),
      census_(settings_, local.store.holdings(), membership_) {
  local.store.holdings().ShareThrough(router_);
}

absl::Status Cluster::Join(Replica self) {
  // Before joining, since changes wait for every replica; and after, to miss none.
  RETURN_IF_ERROR(catalog_.Refresh());
  RETURN_IF_ERROR(membership_.Join(std::move(self)));
  RETURN_IF_ERROR(catalog_.Refresh());
  catalog_.Start();
  tenancy_.Start();
  copier_.Start();
  return absl::OkStatus();
}

void Cluster::HandOver() {
  membership_.BeginLeaving();
  tenancy_.Vacate();
}

void Cluster::Leave() {
  copier_.Stop();
  catalog_.Stop();
  tenancy_.Stop();
  membership_.Leave();
}

}  // namespace partita
