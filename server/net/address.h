#ifndef PARTITA_SERVER_NET_ADDRESS_H_
#define PARTITA_SERVER_NET_ADDRESS_H_

#include <netdb.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace partita {

struct HostPort {
  // Returns nullopt unless `address` is HOST:PORT.
  static std::optional<HostPort> Parse(std::string_view address);

  // The host is kept as it was written, so an IPv6 address may be in brackets.
  std::string host;
  int port = 0;
};

// Whether `host` stands for all interfaces.
bool IsWildcard(std::string_view host);
// Whether `host` resolves, and only to addresses that no other machine can reach.
bool IsLoopback(const std::string& host);
// Returns the IP address as text, without the port, or "local" for a Unix socket.
std::string NumericHost(const sockaddr* address, socklen_t size);

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;
// Looks up the TCP addresses of a host. It may block, and fails with NOT_FOUND if the host is
// unknown.
absl::StatusOr<Addresses> Resolve(const HostPort& address);

}  // namespace partita

#endif  // PARTITA_SERVER_NET_ADDRESS_H_
