#ifndef PARTITA_SERVER_RPC_PEERS_REST_RELAY_H_
#define PARTITA_SERVER_RPC_PEERS_REST_RELAY_H_

#include "server/rpc/method.h"
#include "server/rpc/peers/forwarder.h"

namespace partita {

// The REST API, with its POSTs forwarded where need be.
HttpHandler WithForwarding(HttpHandler rest, Forwarder& forwarder);

// partita.peer.Peer, which answers those.
Service MakePeerService(HttpHandler rest);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_PEERS_REST_RELAY_H_
