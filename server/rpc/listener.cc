#include "server/rpc/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <limits>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "kernels/tensor/errors.h"

namespace partita {
namespace {

// A peer that acknowledges nothing for this long is gone, and its replies are freed.
constexpr int kSilenceMilliseconds = 20'000;
// How long to wait for descriptors or memory to come free.
constexpr std::chrono::milliseconds kAcceptPause(100);

void SetOption(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof(value));
}

in_port_t& PortOf(sockaddr* address) {
  return address->sa_family == AF_INET6 ? reinterpret_cast<sockaddr_in6*>(address)->sin6_port
                                        : reinterpret_cast<sockaddr_in*>(address)->sin_port;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(const std::string& address) {
  std::unique_ptr<Listener> listener(new Listener);
  if (address.starts_with("unix:")) {
    RETURN_IF_ERROR(
        WithContext(listener->BindPath(address.substr(5)), "cannot listen on ", address));
    return listener;
  }
  const size_t colon = address.rfind(':');
  if (colon == std::string::npos || !absl::SimpleAtoi(address.substr(colon + 1), &listener->port_))
    return InvalidArgument("'", address, "' is not HOST:PORT");
  const std::string host(
      absl::StripSuffix(absl::StripPrefix(std::string_view(address).substr(0, colon), "["), "]"));
  // Either wildcard means both families, if the machine has both.
  const bool is_wildcard = host == "::" || host == "0.0.0.0";
  absl::Status status = listener->Bind(is_wildcard ? "::" : host);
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
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0)
    return NotFound(gai_strerror(error));
  const absl::Cleanup free_found = [found] { freeaddrinfo(found); };
  std::set<std::string> seen;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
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

void Listener::Start(Poller& poller, Sink sink) {
  sink_ = std::move(sink);
  for (const Descriptor& socket : sockets_) Accept(poller, socket.get());
}

void Listener::Stop() {
  const std::lock_guard lock(mutex_);
  sink_ = nullptr;
  for (const Descriptor& socket : sockets_) shutdown(socket.get(), SHUT_RDWR);
}

void Listener::Accept(Poller& poller, int socket) {
  const std::lock_guard lock(mutex_);
  if (sink_ == nullptr) return;
  const auto again = [this, &poller, socket] { Accept(poller, socket); };
  Descriptor connection(accept4(socket, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (connection.valid()) {
    SetOption(connection, IPPROTO_TCP, TCP_NODELAY, 1);
    SetOption(connection, IPPROTO_TCP, TCP_USER_TIMEOUT, kSilenceMilliseconds);
    sink_(std::move(connection));
  } else if (errno != EAGAIN && errno != ECONNABORTED) {
    poller.After(kAcceptPause, again);
    return;
  }
  poller.WhenReadable(socket, again);
}

}  // namespace partita
