#include "server/rpc/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <limits>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "kernels/tensor/errors.h"
#include "server/rpc/address.h"

namespace partita {
namespace {

// A peer that acknowledges nothing for this long is gone, and its replies are freed.
constexpr int kSilenceMilliseconds = 20'000;
// The kernel probes a silent peer, so that the connection of a host that has vanished closes too.
constexpr int kProbeAfterSeconds = 60;
constexpr int kProbeEverySeconds = 5;
// How long to wait for descriptors or memory to come free.
constexpr std::chrono::milliseconds kAcceptPause(100);
constexpr std::chrono::seconds kHandshakeLimit(10);

void SetOption(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof(value));
}

in_port_t& PortOf(sockaddr* address) {
  return address->sa_family == AF_INET6 ? reinterpret_cast<sockaddr_in6*>(address)->sin6_port
                                        : reinterpret_cast<sockaddr_in*>(address)->sin_port;
}

std::string HostOf(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> text{};
  if (address->sa_family == AF_UNIX ||
      getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0)
    return "local";
  // IPv4 looks so on a socket of both families.
  const std::string_view host = text.data();
  return std::string(absl::StrContains(host, '.') ? absl::StripPrefix(host, "::ffff:") : host);
}

}  // namespace

void TuneConnection(const Descriptor& connection) {
  SetOption(connection, IPPROTO_TCP, TCP_NODELAY, 1);
  SetOption(connection, IPPROTO_TCP, TCP_USER_TIMEOUT, kSilenceMilliseconds);
  SetOption(connection, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(connection, IPPROTO_TCP, TCP_KEEPIDLE, kProbeAfterSeconds);
  SetOption(connection, IPPROTO_TCP, TCP_KEEPINTVL, kProbeEverySeconds);
}

bool Listener::IsLoopback(const std::string& host) {
  const absl::StatusOr<Addresses> found = Resolve({.host = host});
  if (!found.ok()) return false;
  for (const addrinfo* each = found->get(); each != nullptr; each = each->ai_next) {
    const std::string number = HostOf(each->ai_addr, each->ai_addrlen);
    if (!number.starts_with("127.") && number != "::1") return false;
  }
  return true;
}

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(const std::string& address) {
  std::unique_ptr<Listener> listener(new Listener);
  if (address.starts_with("unix:")) {
    RETURN_IF_ERROR(
        WithContext(listener->BindPath(address.substr(5)), "cannot listen on ", address));
    return listener;
  }
  const std::optional<HostPort> parsed = HostPort::Parse(address);
  if (!parsed) return InvalidArgument("'", address, "' is not HOST:PORT");
  listener->port_ = parsed->port;
  // Either wildcard means both families, if the machine has both.
  const bool is_wildcard = IsWildcard(parsed->host);
  absl::Status status = listener->Bind(is_wildcard ? "::" : parsed->host);
  if (is_wildcard && absl::IsNotFound(status)) status = listener->Bind("0.0.0.0");
  if (status.ok()) return listener;
  return Error(absl::StatusCode::kUnavailable, "cannot listen on ", address, ": ",
               status.message());
}

absl::Status Listener::BindPath(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof(address.sun_path)) return InvalidArgument("the path is too long");
  path.copy(address.sun_path, path.size());
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  const auto open = [] {
    return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  };
  // An earlier daemon leaves its socket behind.
  struct stat facts{};
  if (lstat(path.c_str(), &facts) == 0 && S_ISSOCK(facts.st_mode) &&
      connect(open().get(), generic, sizeof(address)) != 0 && errno == ECONNREFUSED)
    unlink(path.c_str());
  const Descriptor& bound = sockets_.emplace_back(open());
  if (bind(bound.get(), generic, sizeof(address)) != 0 ||
      listen(bound.get(), std::numeric_limits<int>::max()) != 0)
    return FailedPrecondition(errno == EADDRINUSE ? "it is taken"
                                                  : std::generic_category().message(errno));
  return absl::OkStatus();
}

// NOT_FOUND if the host has no address on this machine.
absl::Status Listener::Bind(const std::string& host) {
  ASSIGN_OR_RETURN(const Addresses found, Resolve({.host = host}));
  std::set<std::string> seen;
  for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(each->ai_addr), each->ai_addrlen).second)
      continue;
    Descriptor socket(::socket(each->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!socket.valid()) continue;
    SetOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (each->ai_family == AF_INET6) SetOption(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    PortOf(each->ai_addr) = htons(port_);
    socklen_t size = each->ai_addrlen;
    if (bind(socket.get(), each->ai_addr, size) != 0 ||
        listen(socket.get(), std::numeric_limits<int>::max()) != 0 ||
        getsockname(socket.get(), each->ai_addr, &size) != 0) {
      if (errno == EADDRNOTAVAIL) continue;
      return FailedPrecondition(errno == EADDRINUSE ? "it is taken"
                                                    : std::generic_category().message(errno));
    }
    port_ = ntohs(PortOf(each->ai_addr));
    sockets_.push_back(std::move(socket));
  }
  return sockets_.empty() ? NotFound("it is not an address of this machine") : absl::OkStatus();
}

void Listener::Start(Poller& poller, Reception reception) {
  reception_ = std::move(reception);
  for (const Descriptor& socket : sockets_) Accept(poller, socket.get());
}

void Listener::Stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  for (const Descriptor& socket : sockets_) shutdown(socket.get(), SHUT_RDWR);
}

void Listener::Accept(Poller& poller, int socket) {
  if (is_stopped_) return;
  const auto again = [this, &poller, socket] { Accept(poller, socket); };
  sockaddr_storage storage{};
  auto* peer = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  Descriptor connection(accept4(socket, peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!connection.valid() && errno != EAGAIN && errno != ECONNABORTED) {
    poller.After(kAcceptPause, again);
    return;
  }
  poller.WhenReadable(socket, again);
  if (!connection.valid()) return;
  TuneConnection(connection);
  Welcome(poller, reception_.connections->Adopt(std::move(connection), HostOf(peer, size)));
}

void Listener::Welcome(Poller& poller, const std::shared_ptr<Socket>& socket) {
  if (reception_.tls == nullptr) return Deliver(socket);
  Tls::Connection tls = reception_.tls->Accept(socket->descriptor(), reception_.protocol);
  if (tls == nullptr) return;
  socket->UseTls(std::move(tls));
  Shake(poller, socket, poller.After(kHandshakeLimit, [weak = std::weak_ptr(socket)] {
    if (const std::shared_ptr<Socket> slow = weak.lock()) slow->ShutDown();
  }));
}

void Listener::Shake(Poller& poller, const std::shared_ptr<Socket>& socket,
                     Poller::TimerId deadline) {
  const absl::StatusOr<Socket::Handshake> state = socket->ContinueHandshake();
  if (state.ok() && *state != Socket::Handshake::kDone) {
    const auto when =
        *state == Socket::Handshake::kMustRead ? &Poller::WhenReadable : &Poller::WhenWritable;
    std::invoke(when, poller, socket->descriptor(),
                [this, &poller, socket, deadline] { Shake(poller, socket, deadline); });
    return;
  }
  poller.Cancel(deadline);
  if (state.ok()) return Deliver(socket);
  log_.Warn("a TLS handshake failed",
            {{"peer", socket->host()}, {"reason", std::string(state.status().message())}});
}

void Listener::Deliver(std::shared_ptr<Socket> socket) {
  const std::lock_guard lock(mutex_);
  if (!is_stopped_) reception_.sink(std::move(socket));
}

}  // namespace partita
