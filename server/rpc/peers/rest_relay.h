// Forwards REST requests between replicas, wrapped in gRPC calls.

#ifndef PARTITA_SERVER_RPC_PEERS_REST_RELAY_H_
#define PARTITA_SERVER_RPC_PEERS_REST_RELAY_H_

#include "server/rpc/method.h"
#include "server/rpc/peers/forwarder.h"

namespace partita {

// Wraps the REST handler so that a POST is forwarded if another replica owns its state.
HttpHandler WithForwarding(HttpHandler rest, Forwarder& forwarder);

// Makes partita.peer.Peer, which answers the forwarded POSTs with `rest`.
Service MakePeerService(HttpHandler rest);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_PEERS_REST_RELAY_H_
