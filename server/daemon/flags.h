#ifndef PARTITA_SERVER_DAEMON_FLAGS_H_
#define PARTITA_SERVER_DAEMON_FLAGS_H_

#include "absl/flags/flag.h"
#include "absl/status/statusor.h"
#include "server/net/address.h"
#include "tensor/errors.h"

namespace partita {

template <typename T>
absl::StatusOr<T> FlagInRange(const absl::Flag<T>& flag, T least, T most) {
  const T value = absl::GetFlag(flag);
  if (value >= least && value <= most) return value;
  return InvalidArgument("--", flag.Name(), " is ", value, ", but must be from ", least, " to ",
                         most);
}

// `address` is what the flag says, or its default.
inline absl::StatusOr<HostPort> AddressInFlag(const absl::Flag<std::string>& flag,
                                              const std::string& address) {
  if (std::optional<HostPort> parsed = HostPort::Parse(address)) return *std::move(parsed);
  return InvalidArgument("--", flag.Name(), " is '", address,
                         "', but must be HOST:PORT, such as 127.0.0.1:8500");
}

}  // namespace partita

#endif  // PARTITA_SERVER_DAEMON_FLAGS_H_
