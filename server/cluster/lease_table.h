#ifndef PARTITA_SERVER_CLUSTER_LEASE_TABLE_H_
#define PARTITA_SERVER_CLUSTER_LEASE_TABLE_H_

#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "server/cluster/settings.h"

namespace partita {

// Who has which group, as PostgreSQL has it. Thread-safe.
class LeaseTable {
 public:
  LeaseTable(const ReplicaSettings& settings, const LocalShards& shards)
      : settings_(settings), connection_(settings.ConnectionOptions(shards)) {}

  // Gives a new token, or zero if another replica has the group. It waits for any commit that is
  // fenced by the old token, and so takes a connection of the caller's.
  absl::StatusOr<int64_t> Acquire(postgres::Connection& connection, std::string_view group) const;
  // Zero if nobody has it.
  absl::StatusOr<int64_t> HolderOf(std::string_view group);
  // The groups that were handed over, or whose replica has gone.
  absl::StatusOr<std::vector<std::string>> Orphans();

  // For another replica to take at once.
  absl::Status HandOver(std::span<const int64_t> tokens);
  // Until a call needs them.
  absl::Status GiveUp(std::span<const int64_t> tokens);

 private:
  absl::StatusOr<postgres::Rows> Query(const char* sql, postgres::Parameters parameters = {});

  const ReplicaSettings& settings_;
  std::timed_mutex mutex_;
  postgres::Connection connection_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_LEASE_TABLE_H_
