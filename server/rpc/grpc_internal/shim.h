#ifndef PARTITA_SERVER_RPC_GRPC_INTERNAL_SHIM_H_
#define PARTITA_SERVER_RPC_GRPC_INTERNAL_SHIM_H_

#include <memory>

#include "server/net/event_loop.h"

namespace partita {

// Has all of gRPC in this process do its work on the loop. Its own engine passes each request
// through several threads, and wakes while idle. It can then use connections that it is
// given, but not open any. Call it once, before gRPC is used.
void RunGrpcOn(std::shared_ptr<EventLoop> loop);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_GRPC_INTERNAL_SHIM_H_
