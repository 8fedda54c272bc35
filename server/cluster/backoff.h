#ifndef PARTITA_SERVER_CLUSTER_BACKOFF_H_
#define PARTITA_SERVER_CLUSTER_BACKOFF_H_

#include <algorithm>
#include <chrono>
#include <thread>

#include "server/cluster/settings.h"

namespace partita {

// Exponential backoff for one wait on the cluster, which may last as long as a failover.
class Backoff {
 public:
  Backoff(const ReplicaSettings& settings, std::chrono::milliseconds longest_pause)
      : limit_(LeaseClock::Now() + settings.patience()), longest_pause_(longest_pause) {}

  bool IsLate() const { return LeaseClock::Now() > limit_; }

  void Pause() {
    std::this_thread::sleep_for(pause_);
    pause_ = std::min(2 * pause_, longest_pause_);
  }

 private:
  const LeaseClock::Time limit_;
  const std::chrono::milliseconds longest_pause_;
  std::chrono::milliseconds pause_{1};
};

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_BACKOFF_H_
