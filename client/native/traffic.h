#ifndef PARTITA_CLIENT_NATIVE_TRAFFIC_H_
#define PARTITA_CLIENT_NATIVE_TRAFFIC_H_

#include <cstdint>

namespace partita {

struct Traffic {
  // This counts only the bytes that the other end has acknowledged.
  uint64_t bytes_sent = 0;
  uint64_t bytes_received = 0;
};

// Sums the kernel's counters for this process's open TCP connections, other than its standard
// streams. gRPC itself reports nothing about a message until all of it has passed.
Traffic ProcessTraffic();

}  // namespace partita

#endif  // PARTITA_CLIENT_NATIVE_TRAFFIC_H_
