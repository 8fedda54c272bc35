#ifndef PARTITA_SERVER_RPC_SOCKET_ENDPOINT_H_
#define PARTITA_SERVER_RPC_SOCKET_ENDPOINT_H_

#include <memory>
#include <string>
#include <string_view>

#include "grpc/event_engine/event_engine.h"
#include "server/net/drain.h"
#include "server/net/event_loop.h"
#include "server/net/socket.h"

namespace partita {

enum class EndpointRole : uint8_t {
  kServer,
  // Its client is another replica, which learns from PostgreSQL when to leave. A GOAWAY would fail
  // calls that the replica could not tell from ones that have run.
  kPeerServer,
  kClient,
};

struct ClientAddress {
  // See Connections::Find.
  uint64_t connection_id = 0;
  std::string host;
};

// From what gRPC gives as the peer of a call that came through one of these endpoints.
ClientAddress ParseClientAddress(std::string_view uri);

// Lets gRPC read and write a connected, non-blocking TCP socket on the loop. A server's endpoint
// joins `drain`.
std::unique_ptr<grpc_event_engine::experimental::EventEngine::Endpoint> MakeSocketEndpoint(
    std::shared_ptr<Socket> socket, EventLoop& loop, EndpointRole role, Drain* drain = nullptr);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_SOCKET_ENDPOINT_H_
