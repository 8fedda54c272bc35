#include "server/net/tcp.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "server/net/address.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// A peer that takes no data for this long counts as gone, and its replies are freed. The kernel
// applies the limit to a client that has only paused in reading too, so it exceeds the minute for
// which a client may pause.
constexpr int kSilenceMilliseconds = 80'000;
// The kernel probes a silent peer, so that the connection of a host that has vanished closes too.
constexpr int kProbeAfterSeconds = 60;
constexpr int kProbeEverySeconds = 5;

absl::StatusOr<Descriptor> DialOne(const addrinfo& address, std::chrono::milliseconds timeout) {
  Descriptor own(socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  int error = connect(own.get(), address.ai_addr, address.ai_addrlen) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    RETURN_IF_ERROR(AwaitSocket(own.get(), /*reads=*/false, timeout));
    socklen_t size = sizeof(error);
    getsockopt(own.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  }
  if (error != 0) return absl::UnavailableError(std::generic_category().message(error));
  TuneConnection(own);
  return own;
}

}  // namespace

void SetSocketOption(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof(value));
}

void TuneConnection(const Descriptor& connection) {
  SetSocketOption(connection, IPPROTO_TCP, TCP_NODELAY, 1);
  SetSocketOption(connection, IPPROTO_TCP, TCP_USER_TIMEOUT, kSilenceMilliseconds);
  SetSocketOption(connection, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetSocketOption(connection, IPPROTO_TCP, TCP_KEEPIDLE, kProbeAfterSeconds);
  SetSocketOption(connection, IPPROTO_TCP, TCP_KEEPINTVL, kProbeEverySeconds);
}

absl::StatusOr<Descriptor> Dial(const std::string& address, std::chrono::milliseconds timeout) {
  ASSIGN_OR_RETURN(const Addresses found, Resolve(HostPort::Parse(address).value_or(HostPort())));
  absl::StatusOr<Descriptor> connection = NoAnswer();
  for (const addrinfo* each = found.get(); each != nullptr && !connection.ok();
       each = each->ai_next)
    connection = DialOne(*each, timeout);
  return connection;
}

absl::Status AwaitSocket(int socket, bool reads, std::chrono::milliseconds timeout) {
  pollfd wanted{.fd = socket, .events = POLLOUT};
  if (reads) wanted.events = POLLIN;
  return poll(&wanted, 1, static_cast<int>(timeout.count())) > 0 ? absl::OkStatus() : NoAnswer();
}

}  // namespace partita
