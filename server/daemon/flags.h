// Helpers that read a flag and check its value.

#ifndef PARTITA_SERVER_DAEMON_FLAGS_H_
#define PARTITA_SERVER_DAEMON_FLAGS_H_

#include <cstdint>
#include <string>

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

// Returns the bytes in a flag that counts MiB, or `otherwise` if the flag is zero.
inline absl::StatusOr<uint64_t> BytesInFlag(const absl::Flag<int64_t>& flag, uint64_t otherwise) {
  ASSIGN_OR_RETURN(const int64_t mebibytes, FlagInRange<int64_t>(flag, 0, int64_t{1} << 32));
  return mebibytes > 0 ? static_cast<uint64_t>(mebibytes) << 20 : otherwise;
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
