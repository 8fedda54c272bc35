#include "server/rpc/peers/peer_channel.h"

#include <thread>

#include "grpcpp/channel.h"
#include "server/net/tcp.h"
#include "server/rpc/grpc_internal/shim.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// How long to wait for each step of connecting.
constexpr std::chrono::milliseconds kConnectTimeout(1000);

}  // namespace

absl::StatusOr<std::shared_ptr<Socket>> PeerChannel::Connect() const {
  Tls tls;
  RETURN_IF_ERROR(tls.SetSharedKey(replica_.peer_key));
  ASSIGN_OR_RETURN(Descriptor descriptor, Dial(replica_.peer_address, kConnectTimeout));
  Tls::Connection secured = tls.Connect(descriptor.get());
  if (secured == nullptr) return ResourceExhausted("OpenSSL is out of memory");
  std::shared_ptr<Socket> socket = connections_->Adopt(std::move(descriptor), replica_.name);
  socket->UseTls(std::move(secured));
  while (true) {
    ASSIGN_OR_RETURN(const Socket::Handshake state, socket->ContinueHandshake());
    if (state == Socket::Handshake::kDone) return socket;
    const bool reads = state == Socket::Handshake::kMustRead;
    RETURN_IF_ERROR(AwaitSocket(socket->descriptor(), reads, kConnectTimeout));
  }
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> PeerChannel::Open() {
  const std::unique_lock lock(mutex_, kConnectTimeout);
  if (!lock) return NoAnswer();
  const auto is_ready = [&](bool connects) {
    return channel_ != nullptr && channel_->GetState(connects) == GRPC_CHANNEL_READY;
  };
  if (is_ready(/*connects=*/false)) return channel_;
  ASSIGN_OR_RETURN(std::shared_ptr<Socket> socket, Connect());
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  channel_ = ChannelOverSocket(std::move(socket), loop_, arguments);
  // Such a channel fails its calls, rather than queue them, until the server's SETTINGS frame has
  // arrived.
  const auto limit = std::chrono::steady_clock::now() + kConnectTimeout;
  while (!is_ready(/*connects=*/true)) {
    if (std::chrono::steady_clock::now() > limit) return NoAnswer();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return channel_;
}

}  // namespace partita
