#ifndef PARTITA_SERVER_RPC_SOCKET_ENDPOINT_H_
#define PARTITA_SERVER_RPC_SOCKET_ENDPOINT_H_

#include <memory>

#include "grpc/event_engine/event_engine.h"
#include "server/rpc/event_loop.h"
#include "server/rpc/socket.h"

namespace partita {

enum class Side : uint8_t { kServer, kClient };

// Lets gRPC read and write a connected, non-blocking TCP socket on the loop.
std::unique_ptr<grpc_event_engine::experimental::EventEngine::Endpoint> MakeSocketEndpoint(
    std::shared_ptr<Socket> socket, EventLoop& loop, Side side);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_SOCKET_ENDPOINT_H_
