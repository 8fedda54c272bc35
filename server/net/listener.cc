#include "server/net/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <limits>
#include <set>

#include "server/net/address.h"
#include "server/net/tcp.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// How long to wait for descriptors or memory to come free.
constexpr std::chrono::milliseconds kAcceptPause(100);
constexpr std::chrono::seconds kHandshakeLimit(10);
constexpr std::string_view kUnixScheme = "unix:";
// The length of the accept queue. The kernel may allow less.
constexpr int kMaxBacklog = 1 << 16;

in_port_t& PortOf(sockaddr* address) {
  return address->sa_family == AF_INET6 ? reinterpret_cast<sockaddr_in6*>(address)->sin6_port
                                        : reinterpret_cast<sockaddr_in*>(address)->sin_port;
}

// Returns a connection and its client's host. If there is none, errno says why.
std::optional<std::pair<Descriptor, std::string>> AcceptOne(int socket) {
  sockaddr_storage storage{};
  auto* peer = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  const int connection = accept4(socket, peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (connection < 0) return std::nullopt;
  return std::pair(Descriptor(connection), NumericHost(peer, size));
}

// Describes errno.
absl::Status BindFailure() {
  return FailedPrecondition(errno == EADDRINUSE ? "it is taken"
                                                : std::generic_category().message(errno));
}

absl::Status CannotListen(const std::string& address, const absl::Status& cause) {
  return Error(absl::StatusCode::kUnavailable, "cannot listen on ", address, ": ", cause.message());
}

}  // namespace

// A TLS handshake in progress. A stopping server waits a short while for it.
class Listener::Handshake final : public Drain::Member {
 public:
  bool TryFinish(bool /*is_late*/) override {
    return Drain::Clock::now() - start >= Drain::kQuietTime;
  }

  const Drain::Clock::time_point start = Drain::Clock::now();
  std::shared_ptr<Socket> socket;
  Poller::TimerId deadline;
};

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(const std::string& address) {
  std::unique_ptr<Listener> listener(new Listener(address));
  // Binding a Unix socket's path takes it away from an earlier daemon, so that is left until Start.
  if (address.starts_with(kUnixScheme)) return listener;
  const std::optional<HostPort> parsed = HostPort::Parse(address);
  if (!parsed) return InvalidArgument("'", address, "' is not HOST:PORT");
  listener->port_ = parsed->port;
  // Either wildcard means both families, if the machine has both.
  const bool is_wildcard = IsWildcard(parsed->host);
  absl::Status status = listener->Bind(is_wildcard ? "::" : parsed->host);
  if (is_wildcard && absl::IsNotFound(status)) status = listener->Bind("0.0.0.0");
  if (status.ok()) return listener;
  return CannotListen(address, status);
}

absl::Status Listener::BindPath(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof(address.sun_path)) return InvalidArgument("the path is too long");
  path.copy(address.sun_path, path.size());
  // Like gRPC, replace any socket at the path. An earlier daemon may have left it behind, or may
  // still be running, in which case it keeps the connections that it has.
  struct stat facts{};
  if (stat(path.c_str(), &facts) == 0 && S_ISSOCK(facts.st_mode)) unlink(path.c_str());
  const Descriptor& bound =
      sockets_.emplace_back(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (bind(bound.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0)
    return BindFailure();
  return absl::OkStatus();
}

// Fails with NOT_FOUND if the host has no address on this machine.
absl::Status Listener::Bind(const std::string& host) {
  ASSIGN_OR_RETURN(const Addresses found, Resolve({.host = host}));
  std::set<std::string> seen;
  for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(each->ai_addr), each->ai_addrlen).second)
      continue;
    Descriptor socket(::socket(each->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!socket.valid()) continue;
    SetSocketOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (each->ai_family == AF_INET6) SetSocketOption(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    PortOf(each->ai_addr) = htons(port_);
    socklen_t size = each->ai_addrlen;
    if (bind(socket.get(), each->ai_addr, size) != 0 ||
        getsockname(socket.get(), each->ai_addr, &size) != 0) {
      if (errno == EADDRNOTAVAIL) continue;
      return BindFailure();
    }
    port_ = ntohs(PortOf(each->ai_addr));
    sockets_.push_back(std::move(socket));
  }
  return sockets_.empty() ? NotFound("it is not an address of this machine") : absl::OkStatus();
}

absl::Status Listener::Listen() {
  if (address_.starts_with(kUnixScheme))
    RETURN_IF_ERROR(BindPath(address_.substr(kUnixScheme.size())));
  for (const Descriptor& socket : sockets_) {
    if (listen(socket.get(), kMaxBacklog) != 0) return BindFailure();
  }
  return absl::OkStatus();
}

absl::Status Listener::Start(Poller& poller, AcceptOptions options) {
  if (const absl::Status status = Listen(); !status.ok()) return CannotListen(address_, status);
  poller_ = &poller;
  options_ = std::move(options);
  is_accepting_ = true;
  for (const Descriptor& socket : sockets_) Accept(socket.get());
  return absl::OkStatus();
}

// Closing a listening socket resets the connections in its accept queue, whose clients may have
// sent requests. Binding it to an interface that does not exist keeps those and admits no new ones.
// Linux allows that from 5.7. On older kernels, the few that arrive as the socket closes are reset.
void Listener::Refuse() {
  if (address_.starts_with(kUnixScheme)) return;
  for (const Descriptor& socket : sockets_)
    SetSocketOption(socket, SOL_SOCKET, SO_BINDTOIFINDEX, std::numeric_limits<int>::max());
}

void Listener::StopAccepting() {
  const std::lock_guard lock(accept_mutex_);
  if (!std::exchange(is_accepting_, false)) return;
  for (const Descriptor& socket : sockets_) {
    AcceptBacklog(socket.get());
    shutdown(socket.get(), SHUT_RDWR);
    // A Unix socket keeps its backlog.
    AcceptBacklog(socket.get());
  }
}

void Listener::Stop() {
  StopAccepting();
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
}

void Listener::Accept(int socket) {
  const std::shared_lock lock(accept_mutex_);
  if (!is_accepting_) return;
  const auto again = [this, socket] { Accept(socket); };
  auto accepted = AcceptOne(socket);
  if (!accepted && errno != EAGAIN && errno != ECONNABORTED) {
    poller_->After(kAcceptPause, again);
    return;
  }
  poller_->WhenReadable(socket, again);
  if (accepted) SetUpConnection(std::move(accepted->first), std::move(accepted->second));
}

void Listener::AcceptBacklog(int socket) {
  for (int count = 0; count <= kMaxBacklog; ++count) {
    if (auto accepted = AcceptOne(socket)) {
      SetUpConnection(std::move(accepted->first), std::move(accepted->second));
    } else if (errno != ECONNABORTED) {
      return;
    }
  }
}

void Listener::SetUpConnection(Descriptor connection, std::string host) {
  TuneConnection(connection);
  const std::shared_ptr<Socket> socket =
      options_.connections->Adopt(std::move(connection), std::move(host));
  if (options_.tls == nullptr) return HandOver(socket);
  Tls::Connection tls = options_.tls->Accept(socket->descriptor(), options_.protocol);
  if (tls == nullptr) return;
  socket->UseTls(std::move(tls));
  const auto handshake = std::make_shared<Handshake>();
  handshake->socket = socket;
  handshake->deadline = poller_->After(kHandshakeLimit, [weak = std::weak_ptr(socket)] {
    if (const std::shared_ptr<Socket> slow = weak.lock()) slow->ShutDown();
  });
  options_.drain->Add(handshake);
  ContinueHandshake(handshake);
}

void Listener::ContinueHandshake(const std::shared_ptr<Handshake>& handshake) {
  const std::shared_ptr<Socket>& socket = handshake->socket;
  const absl::StatusOr<Socket::Handshake> state = socket->ContinueHandshake();
  if (state.ok() && *state != Socket::Handshake::kDone) {
    const auto when =
        *state == Socket::Handshake::kMustRead ? &Poller::WhenReadable : &Poller::WhenWritable;
    std::invoke(when, poller_, socket->descriptor(),
                [this, handshake] { ContinueHandshake(handshake); });
    return;
  }
  poller_->Cancel(handshake->deadline);
  if (state.ok()) return HandOver(socket);
  log_.Warn("a TLS handshake failed",
            {{"peer", socket->host()}, {"reason", std::string(state.status().message())}});
}

void Listener::HandOver(std::shared_ptr<Socket> socket) {
  const std::lock_guard lock(mutex_);
  if (!is_stopped_) options_.on_connection(std::move(socket));
}

}  // namespace partita
