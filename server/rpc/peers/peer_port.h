#ifndef PARTITA_SERVER_RPC_PEERS_PEER_PORT_H_
#define PARTITA_SERVER_RPC_PEERS_PEER_PORT_H_

#include "server/net/address.h"
#include "server/rpc/server.h"

namespace partita {

// Adds a port at `listen` for the calls that other replicas forward, with every forwardable
// service. Once the ports are bound, the daemon joins its cluster as `public_host`. The port's
// pre-shared TLS key is made afresh, and is published only in PostgreSQL. The cluster must outlive
// the options.
absl::Status AddPeerPort(const HostPort& listen, const std::string& public_host, Cluster& cluster,
                         HttpHandler rest, RpcServer::Options& options);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_PEERS_PEER_PORT_H_
