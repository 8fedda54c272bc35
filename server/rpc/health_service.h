#ifndef PARTITA_SERVER_RPC_HEALTH_SERVICE_H_
#define PARTITA_SERVER_RPC_HEALTH_SERVICE_H_

#include <memory>
#include <string>
#include <vector>

#include "server/net/drain.h"
#include "server/rpc/grpc_internal/shim.h"
#include "server/rpc/readiness.h"

namespace partita {

// Makes grpc.health.v1.Health, for a port that has the named services. Its calls need no token and
// never queue. gRPC's own implementation cannot end its Watch calls, which would hold up a stopping
// server.
std::unique_ptr<RawService> MakeHealthService(const std::vector<std::string>& services,
                                              Readiness& readiness, Drain& drain);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_HEALTH_SERVICE_H_
