// TCP socket options, and outgoing connections.

#ifndef PARTITA_SERVER_NET_TCP_H_
#define PARTITA_SERVER_NET_TCP_H_

#include <chrono>
#include <string>

#include "absl/status/statusor.h"
#include "formats/io/descriptor.h"

namespace partita {

void SetSocketOption(const Descriptor& socket, int level, int name, int value);

// Sets the options that all our TCP connections have: no Nagle delay, keep-alive probes, and a
// timeout for data that the peer does not take.
void TuneConnection(const Descriptor& connection);

// Connects to HOST:PORT, trying each of the host's addresses for up to `timeout`. It blocks, but
// the socket that it returns is non-blocking.
absl::StatusOr<Descriptor> Dial(const std::string& address, std::chrono::milliseconds timeout);

// Blocks until the socket is readable or, without `reads`, writable. A timeout gives NoAnswer.
absl::Status AwaitSocket(int socket, bool reads, std::chrono::milliseconds timeout);

inline absl::Status NoAnswer() { return absl::UnavailableError("it does not answer"); }

}  // namespace partita

#endif  // PARTITA_SERVER_NET_TCP_H_
