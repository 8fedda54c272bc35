// TensorFlow Serving's flags, and the files that they name.

#ifndef PARTITA_SERVER_DAEMON_SERVING_FLAGS_H_
#define PARTITA_SERVER_DAEMON_SERVING_FLAGS_H_

#include <optional>
#include <string>

#include "absl/flags/commandlineflag.h"
#include "server/models/model_manager.h"
#include "server/rpc/server.h"

namespace partita {

struct ServingConfig {
  ModelManager::Options models;
  // The value of --port, if it is given: a gRPC port on all interfaces, or zero for none.
  std::optional<int> port;
  std::string socket_path;
  // The port that offers only the serving APIs. It has no services or addresses yet.
  GrpcPortOptions grpc;
  // Zero means no REST API. `rest` has no address or handler yet.
  int rest_port = 0;
  HttpPortOptions rest;
  // Empty unless TensorFlow Serving's configuration asks for metrics.
  std::string metrics_path;
  // The threads for one op, and how many calls start at once. Zero means the daemon's default.
  int threads = 0;
  int cores = 0;
};

absl::StatusOr<ServingConfig> ReadServingFlags(const Warn& warn);

// Whether `flag` is one of those that ReadServingFlags reads.
bool IsServingFlag(const absl::CommandLineFlag& flag);

}  // namespace partita

#endif  // PARTITA_SERVER_DAEMON_SERVING_FLAGS_H_
