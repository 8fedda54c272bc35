#include "server/rpc/peers/peer_channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <thread>

#include "grpcpp/create_channel_posix.h"
#include "grpcpp/security/credentials.h"
#include "server/net/address.h"
#include "server/net/listener.h"
#include "server/rpc/socket_endpoint.h"
#include "tensor/errors.h"

namespace partita {
namespace {

constexpr std::chrono::milliseconds kPatience(1000);

absl::Status Silent() { return absl::UnavailableError("it does not answer"); }

absl::Status Await(int socket, bool reads) {
  pollfd wanted{.fd = socket, .events = POLLOUT};
  if (reads) wanted.events = POLLIN;
  return poll(&wanted, 1, kPatience.count()) > 0 ? absl::OkStatus() : Silent();
}

absl::StatusOr<Descriptor> Dial(const addrinfo& address) {
  Descriptor own(socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  int error = connect(own.get(), address.ai_addr, address.ai_addrlen) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    RETURN_IF_ERROR(Await(own.get(), /*reads=*/false));
    socklen_t size = sizeof(error);
    getsockopt(own.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  }
  if (error != 0) return absl::UnavailableError(std::generic_category().message(error));
  TuneConnection(own);
  return own;
}

absl::StatusOr<Descriptor> Dial(const std::string& address) {
  ASSIGN_OR_RETURN(const Addresses found, Resolve(HostPort::Parse(address).value_or(HostPort())));
  absl::StatusOr<Descriptor> connection = Silent();
  for (const addrinfo* each = found.get(); each != nullptr && !connection.ok();
       each = each->ai_next)
    connection = Dial(*each);
  return connection;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Socket>> PeerChannel::Connect() const {
  Tls tls;
  RETURN_IF_ERROR(tls.SetSharedKey(replica_.peer_key));
  ASSIGN_OR_RETURN(Descriptor descriptor, Dial(replica_.peer_address));
  Tls::Connection secured = tls.Connect(descriptor.get());
  if (secured == nullptr) return ResourceExhausted("OpenSSL is out of memory");
  std::shared_ptr<Socket> socket = connections_->Adopt(std::move(descriptor), replica_.name);
  socket->UseTls(std::move(secured));
  while (true) {
    ASSIGN_OR_RETURN(const Socket::Handshake state, socket->ContinueHandshake());
    if (state == Socket::Handshake::kDone) return socket;
    RETURN_IF_ERROR(Await(socket->descriptor(), state == Socket::Handshake::kMustRead));
  }
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> PeerChannel::Open() {
  const std::unique_lock lock(mutex_, kPatience);
  if (!lock) return Silent();
  const auto is_ready = [&](bool connects) {
    return channel_ != nullptr && channel_->GetState(connects) == GRPC_CHANNEL_READY;
  };
  if (is_ready(/*connects=*/false)) return channel_;
  ASSIGN_OR_RETURN(std::shared_ptr<Socket> socket, Connect());
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  channel_ = grpc::experimental::CreateChannelFromEndpoint(
      MakeSocketEndpoint(std::move(socket), loop_, EndpointRole::kClient),
      grpc::InsecureChannelCredentials(), arguments);
  // Such a channel fails its calls, rather than queue them, until the server's settings have come.
  const auto limit = std::chrono::steady_clock::now() + kPatience;
  while (!is_ready(/*connects=*/true)) {
    if (std::chrono::steady_clock::now() > limit) return Silent();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return channel_;
}

}  // namespace partita
