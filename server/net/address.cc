#include "server/net/address.h"

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "tensor/errors.h"

namespace partita {
namespace {

std::string WithoutBrackets(std::string_view host) {
  return std::string(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
}

}  // namespace

std::optional<HostPort> HostPort::Parse(std::string_view address) {
  const size_t colon = address.rfind(':');
  int port = -1;
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 0 || port > 65535)
    return std::nullopt;
  return HostPort{.host = std::string(address.substr(0, colon)), .port = port};
}

bool IsWildcard(std::string_view host) {
  return WithoutBrackets(host) == "::" || host == "0.0.0.0";
}

std::string NumericHost(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> text{};
  if (address->sa_family == AF_UNIX ||
      getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0)
    return "local";
  // A dual-stack socket reports an IPv4 address in its IPv6-mapped form.
  const std::string_view host = text.data();
  return std::string(absl::StrContains(host, '.') ? absl::StripPrefix(host, "::ffff:") : host);
}

bool IsLoopback(const std::string& host) {
  const absl::StatusOr<Addresses> found = Resolve({.host = host});
  if (!found.ok()) return false;
  for (const addrinfo* each = found->get(); each != nullptr; each = each->ai_next) {
    const std::string number = NumericHost(each->ai_addr, each->ai_addrlen);
    if (!number.starts_with("127.") && number != "::1") return false;
  }
  return true;
}

absl::StatusOr<Addresses> Resolve(const HostPort& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = getaddrinfo(WithoutBrackets(address.host).c_str(),
                                absl::StrCat(address.port).c_str(), &hints, &found);
  if (error != 0) return NotFound(gai_strerror(error));
  return Addresses(found, freeaddrinfo);
}

}  // namespace partita
