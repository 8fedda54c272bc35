#ifndef PARTITA_SERVER_CLUSTER_LEASE_TABLE_H_
#define PARTITA_SERVER_CLUSTER_LEASE_TABLE_H_

#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "server/cluster/settings.h"

namespace partita {

// The table in PostgreSQL that says which replica holds the lease of each group. Thread-safe.
class LeaseTable {
 public:
  LeaseTable(const ReplicaSettings& settings, const LocalShards& shards)
      : settings_(settings), connection_(settings.ConnectionOptions(shards)) {}

  // Returns a new fencing token, or zero if another replica holds the group. It waits for any
  // commit that is fenced by the old token, so it uses the caller's connection rather than the
  // shared one.
  absl::StatusOr<int64_t> Acquire(postgres::Connection& connection, std::string_view group) const;
  // Returns the holder's id, or zero if there is none.
  absl::StatusOr<int64_t> HolderOf(std::string_view group);
  // Returns the groups that have no holder, because they were handed over or their replica has
  // gone.
  absl::StatusOr<std::vector<std::string>> Orphans();

  // Leaves the groups as orphans, which another replica takes at once.
  absl::Status HandOver(std::span<const int64_t> tokens);
  // Deletes the leases, so that nobody loads the groups until a call needs them.
  absl::Status GiveUp(std::span<const int64_t> tokens);

 private:
  absl::StatusOr<postgres::Rows> Query(const char* sql, postgres::Parameters parameters = {});

  const ReplicaSettings& settings_;
  std::timed_mutex mutex_;
  postgres::Connection connection_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_LEASE_TABLE_H_
