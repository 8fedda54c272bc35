#ifndef PARTITA_SERVER_NET_CALL_QUEUE_H_
#define PARTITA_SERVER_NET_CALL_QUEUE_H_

#include <chrono>
#include <cstdint>
#include <deque>

#include "absl/functional/any_invocable.h"

namespace partita {

// Decides when calls start. They start in order, and as a rule one to a core: more would only
// evict each other's caches. But a call may be long or blocked, so when the queue stalls, all
// that run or wait cease to count against the cores. Not thread-safe.
class CallQueue {
 public:
  struct Call {
    absl::AnyInvocable<void()> body;
    absl::AnyInvocable<void()> then;
    // The number of stalls before it was queued.
    int64_t epoch = 0;
  };

  // Calls beyond `max_running` wait whatever happens.
  CallQueue(int cores, int max_running) : cores_(cores), max_running_(max_running) {}

  void Push(Call call) {
    call.epoch = epoch_;
    waiting_.push_back(std::move(call));
  }

  // Whether calls wait that a stall would let start.
  bool has_backlog() const { return !waiting_.empty() && running_ < max_running_; }
  bool can_start() const { return has_backlog() && (is_overdue() || counted_ < cores_); }
  // Whether to wake a thread for the next call, rather than leave it to one that is in a call.
  bool should_wake_thread() const {
    return can_start() && (is_overdue() || mean_duration_ * std::ssize(waiting_) > kHandOffCost);
  }
  int64_t started() const { return started_; }

  // Needs `can_start`.
  Call Start() {
    if (!is_overdue()) ++counted_;
    ++running_;
    ++started_;
    Call call = std::move(waiting_.front());
    waiting_.pop_front();
    return call;
  }

  void Finish(const Call& call, std::chrono::nanoseconds duration) {
    if (call.epoch == epoch_) --counted_;
    --running_;
    // Capped, so that one long call is soon forgotten.
    mean_duration_ +=
        (std::min(duration, kMeanWindow * kHandOffCost) - mean_duration_) / kMeanWindow;
  }

  // For a running call that is about to wait for others. It ceases to count against the cores.
  void NoteBlocked(Call& call) {
    if (call.epoch == epoch_) --counted_;
    call.epoch = -1;
  }

  void NoteStall() {
    ++epoch_;
    counted_ = 0;
  }

 private:
  // Less work than this is done before another thread would be up to speed.
  static constexpr std::chrono::nanoseconds kHandOffCost = std::chrono::microseconds(100);
  // About how many calls the mean covers.
  static constexpr int kMeanWindow = 8;

  bool is_overdue() const { return waiting_.front().epoch != epoch_; }

  const int cores_;
  const int max_running_;
  std::deque<Call> waiting_;
  int running_ = 0;
  // Those running that were queued since the last stall.
  int counted_ = 0;
  int64_t epoch_ = 0;
  int64_t started_ = 0;
  std::chrono::nanoseconds mean_duration_{0};
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_CALL_QUEUE_H_
