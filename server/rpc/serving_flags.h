// TensorFlow Serving's flags, and the files that they name.

#ifndef PARTITA_SERVER_RPC_SERVING_FLAGS_H_
#define PARTITA_SERVER_RPC_SERVING_FLAGS_H_

#include <optional>
#include <string>

#include "server/models/model_manager.h"
#include "server/rpc/server.h"

namespace partita {

struct ServingSetup {
  ModelManager::Options models;
  // Where only the serving APIs are offered. It has no services yet, and may have no address.
  GrpcEntrance grpc;
  // Zero: no REST API. The entrance has no address or handler yet.
  int rest_port = 0;
  HttpEntrance rest;
  // Empty unless TensorFlow Serving's configuration asks for metrics.
  std::string metrics_path;
  // For one op, and for calls. Zero: the daemon's default.
  int threads = 0;
  int cores = 0;
};

// A program that is named as TensorFlow Serving's has that one's default port.
absl::StatusOr<ServingSetup> ReadServingFlags(bool has_its_name, const Warn& warn);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_SERVING_FLAGS_H_
