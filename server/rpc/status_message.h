#ifndef PARTITA_SERVER_RPC_STATUS_MESSAGE_H_
#define PARTITA_SERVER_RPC_STATUS_MESSAGE_H_

#include <cstddef>
#include <string>
#include <string_view>

namespace partita {

// gRPC's clients start to refuse trailers at 8 KiB. Failures that are reported inside a stream or
// over HTTP are cut to the same length.
inline constexpr size_t kMaxStatusBytes = 7000;

// Returns a status's message as valid UTF-8 that fits in `limit` bytes once it is percent-encoded.
// A message that is too long loses its middle.
std::string FitMessage(std::string_view message, size_t limit);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_STATUS_MESSAGE_H_
