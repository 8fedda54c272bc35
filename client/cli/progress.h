#ifndef PARTITA_CLIENT_CLI_PROGRESS_H_
#define PARTITA_CLIENT_CLI_PROGRESS_H_

#include <chrono>
#include <cstdint>
#include <future>
#include <string>
#include <thread>

#include "client/native/traffic.h"

namespace partita::cli {

// Shows the progress of one call on standard error for as long as the object exists. A call that is
// quick and small shows nothing.
class Progress {
 public:
  // With `keeps_total`, a large or slow call ends by printing a line with its totals.
  Progress(uint64_t request_bytes, bool keeps_total);
  ~Progress();

 private:
  void Watch();
  void Sample();
  std::string State() const;
  std::string Elapsed() const;

  const uint64_t request_bytes_;
  const bool keeps_total_;
  const bool is_terminal_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const Traffic before_ = ProcessTraffic();
  Traffic moved_;
  bool has_shown_ = false;
  std::promise<void> done_;
  std::thread watcher_;
};

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_PROGRESS_H_
