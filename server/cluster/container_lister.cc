#include "server/cluster/container_lister.h"

#include "tensor/errors.h"

namespace partita {

using postgres::Rows;

absl::StatusOr<ContainerLister::Overview> ContainerLister::Take(
    std::span<const std::string_view> realms) {
  RETURN_IF_ERROR(membership_.CheckContact());
  ASSIGN_OR_RETURN(const auto lock, settings_.AwaitConnection(mutex_));
  Overview overview;
  RETURN_IF_ERROR(FromPostgres(storage_.Read([&]() -> absl::Status {
    for (const std::string_view realm : realms) RETURN_IF_ERROR(CountRecords(realm, overview));
    return ReadBoundsAndOwners(overview);
  })));
  return overview;
}

absl::Status ContainerLister::CountRecords(std::string_view realm, Overview& overview) {
  constexpr const char* kCounts = R"(
    SELECT container, count(*) FROM partita_parts
    WHERE kind = $1 AND number = 0 AND container >= $2 || '/' AND container < $2 || '0'
    GROUP BY 1 ORDER BY 1)";
  const auto count = [&](RecordKind kind) {
    return storage_.connection().Query(kCounts, {static_cast<int64_t>(kind), realm});
  };
  ASSIGN_OR_RETURN(const Rows resources, count(RecordKind::kResource));
  for (int row = 0; row < resources.size(); ++row)
    overview.resource_counts.emplace(resources.Bytes(row, 0), resources.Integer(row, 1));
  ASSIGN_OR_RETURN(const Rows modes, count(RecordKind::kDurability));
  std::vector<RecordKey> keys(modes.size(), {.kind = RecordKind::kDurability});
  for (int row = 0; row < modes.size(); ++row) keys[row].container = modes.Bytes(row, 0);
  // Corruption is not reported here, since the container's owner has done so.
  ASSIGN_OR_RETURN(
      LoadedRecords contents,
      LoadedRecords::Load(storage_, keys, HostAllocator::Default(), [](std::string_view) {}));
  overview.modes.merge(contents.modes);
  return absl::OkStatus();
}

absl::Status ContainerLister::ReadBoundsAndOwners(Overview& overview) {
  constexpr const char* kBounds =
      "SELECT container, max_staleness_ms FROM partita_catalog WHERE max_staleness_ms > 0";
  constexpr const char* kOwners = R"(
    SELECT lease.name, replica.name FROM partita_leases AS lease JOIN partita_replicas AS replica
      ON holder = id WHERE expires > clock_timestamp())";
  ASSIGN_OR_RETURN(const Rows bounds, storage_.connection().Query(kBounds));
  for (int row = 0; row < bounds.size(); ++row)
    overview.max_staleness.emplace(bounds.Bytes(row, 0), bounds.Integer(row, 1));
  ASSIGN_OR_RETURN(const Rows owners, storage_.connection().Query(kOwners));
  for (int row = 0; row < owners.size(); ++row)
    overview.owners.emplace(owners.Bytes(row, 0), owners.Bytes(row, 1));
  return absl::OkStatus();
}

}  // namespace partita
