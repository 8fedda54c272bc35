#ifndef PARTITA_SERVER_RPC_PEERS_PEER_PORT_H_
#define PARTITA_SERVER_RPC_PEERS_PEER_PORT_H_

#include "server/net/address.h"
#include "server/rpc/server.h"

namespace partita {

// Adds the port on which other replicas' calls come in, with all that the other entrances may
// forward, and has the daemon join its cluster once the ports are known. The port's TLS key is new,
// and is published only in PostgreSQL. The cluster must outlive the options.
absl::Status AddPeerPort(const HostPort& listen, const std::string& public_host, Cluster& cluster,
                         HttpHandler rest, RpcServer::Options& options);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_PEERS_PEER_PORT_H_
