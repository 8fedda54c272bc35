#ifndef PARTITA_SERVER_RPC_CALL_COUNT_H_
#define PARTITA_SERVER_RPC_CALL_COUNT_H_

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace partita {

// Counts the calls that have arrived and are not yet answered. Thread-safe.
class CallCount {
 public:
  // False once the server is stopping. The call counts either way.
  bool Admit() {
    const std::lock_guard lock(mutex_);
    ++count_;
    return !draining_;
  }

  void Leave() {
    const std::lock_guard lock(mutex_);
    if (--count_ == 0 && draining_) idle_.notify_all();
  }

  // Admits no more, and waits for the rest to leave.
  void Drain(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    draining_ = true;
    idle_.wait_for(lock, patience, [&] { return count_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable idle_;
  int count_ = 0;
  bool draining_ = false;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_CALL_COUNT_H_
