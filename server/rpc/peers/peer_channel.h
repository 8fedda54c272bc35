#ifndef PARTITA_SERVER_RPC_PEERS_PEER_CHANNEL_H_
#define PARTITA_SERVER_RPC_PEERS_PEER_CHANNEL_H_

#include <memory>
#include <mutex>

#include "server/cluster/replica.h"
#include "server/net/connections.h"
#include "server/net/event_loop.h"

namespace grpc {
class Channel;
}

namespace partita {

// The gRPC channel to one other replica. We connect rather than gRPC, so that a failure to connect
// is known to have sent nothing. Thread-safe.
class PeerChannel {
 public:
  PeerChannel(Replica replica, EventLoop& loop, std::shared_ptr<Connections> connections)
      : replica_(std::move(replica)), loop_(loop), connections_(std::move(connections)) {}

  // Connects again if the connection has ended. It may block for a second or two.
  absl::StatusOr<std::shared_ptr<grpc::Channel>> Open();

 private:
  absl::StatusOr<std::shared_ptr<Socket>> Connect() const;

  const Replica replica_;
  EventLoop& loop_;
  const std::shared_ptr<Connections> connections_;
  std::timed_mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_PEERS_PEER_CHANNEL_H_
