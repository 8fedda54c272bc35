// The flags that make the daemon one of several replicas on PostgreSQL.

#ifndef PARTITA_SERVER_DAEMON_REPLICA_FLAGS_H_
#define PARTITA_SERVER_DAEMON_REPLICA_FLAGS_H_

#include <optional>
#include <string>

#include "server/cluster/settings.h"
#include "server/net/address.h"

namespace partita {

struct ReplicaConfig {
  ReplicaSettings settings;
  // Where this replica takes the calls that the others forward, and the host by which they reach
  // it.
  HostPort peer_listen;
  std::string peer_host;
  // If this is not empty, the daemon only copies this data directory into the database.
  std::string move_from;
};

// Returns nullopt for a lone daemon. `host` is where the daemon listens for clients.
absl::StatusOr<std::optional<ReplicaConfig>> ReadReplicaFlags(const std::string& host);

}  // namespace partita

#endif  // PARTITA_SERVER_DAEMON_REPLICA_FLAGS_H_
