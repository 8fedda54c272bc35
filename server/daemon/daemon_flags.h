#ifndef PARTITA_SERVER_DAEMON_DAEMON_FLAGS_H_
#define PARTITA_SERVER_DAEMON_DAEMON_FLAGS_H_

#include <optional>
#include <string>

#include "server/daemon/guard_flags.h"
#include "server/daemon/replica_flags.h"
#include "server/daemon/serving_flags.h"

namespace partita {

// The whole configuration that the flags give.
struct DaemonConfig {
  ServingConfig serving;
  Runtime::Options runtime;
  GuardConfig guard;
  std::optional<ReplicaConfig> replica;
  // The address that offers all the services (--listen), and its host. Both may be empty.
  std::string address;
  std::string host;
  // The port at that address, with no services yet.
  GrpcPortOptions grpc;
  // The host on which the REST port listens.
  std::string rest_host;
  // Whether the network can reach `address`, and the addresses of the serving APIs.
  bool is_public = false;
  bool is_serving_public = false;
  int cores = 0;
};

// `program` is the name under which the daemon was started.
absl::StatusOr<DaemonConfig> ReadFlags(std::string_view program);

}  // namespace partita

#endif  // PARTITA_SERVER_DAEMON_DAEMON_FLAGS_H_
