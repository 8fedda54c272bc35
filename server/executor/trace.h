#ifndef PARTITA_SERVER_EXECUTOR_TRACE_H_
#define PARTITA_SERVER_EXECUTOR_TRACE_H_

#include <cstdint>
#include <string>
#include <vector>

namespace partita {

// The profile of one call: when each op ran, and for how long.
struct Trace {
  // A long loop would otherwise fill the memory. Later events are dropped.
  static constexpr size_t kMaxEvents = 100'000;

  struct Event {
    std::string node;
    std::string op;
    std::string device;
    // Since the Unix epoch.
    int64_t start_nanos = 0;
    int64_t duration_nanos = 0;
  };

  std::vector<Event> events;
};

}  // namespace partita

#endif  // PARTITA_SERVER_EXECUTOR_TRACE_H_
