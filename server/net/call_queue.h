#ifndef PARTITA_SERVER_NET_CALL_QUEUE_H_
#define PARTITA_SERVER_NET_CALL_QUEUE_H_

#include <chrono>
#include <cstdint>
#include <deque>

#include "absl/functional/any_invocable.h"

namespace partita {

// Decides when the event loop starts each call. Calls start in order, and normally at most one runs
// for each core, since more would only evict each other's caches. But a call may be long or
// blocked. So when the queue stalls, the calls that are running or waiting at that moment stop
// counting against the cores, and the waiting ones may all start. Not thread-safe.
class CallQueue {
 public:
  struct Call {
    absl::AnyInvocable<void()> body;
    absl::AnyInvocable<void()> then;
    // How many stalls there had been when the call was queued, or -1 once it is blocked.
    int64_t epoch = 0;
  };

  // Calls beyond `max_running` wait whatever happens.
  CallQueue(int cores, int max_running) : cores_(cores), max_running_(max_running) {}

  void Push(Call call) {
    call.epoch = epoch_;
    waiting_.push_back(std::move(call));
  }

  // Whether there are waiting calls that a stall would let start.
  bool has_backlog() const { return !waiting_.empty() && running_ < max_running_; }
  bool can_start() const { return has_backlog() && (is_overdue() || counted_ < cores_); }
  // Whether to wake a thread for the next call, rather than wait for a busy thread to finish.
  bool should_wake_thread() const {
    return can_start() && (is_overdue() || mean_duration_ * std::ssize(waiting_) > kHandOffCost);
  }
  int64_t started() const { return started_; }

  // Requires `can_start`.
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
    // The sample is capped, so that one long call is soon forgotten.
    mean_duration_ +=
        (std::min(duration, kMeanWindow * kHandOffCost) - mean_duration_) / kMeanWindow;
  }

  // Stops counting a running call against the cores, because it is about to wait for other calls.
  void NoteBlocked(Call& call) {
    if (call.epoch == epoch_) --counted_;
    call.epoch = -1;
  }

  void NoteStall() {
    ++epoch_;
    counted_ = 0;
  }

 private:
  // Less work than this is finished sooner than another thread could be woken for it.
  static constexpr std::chrono::nanoseconds kHandOffCost = std::chrono::microseconds(100);
  // About how many calls the moving average of durations covers.
  static constexpr int kMeanWindow = 8;

  bool is_overdue() const { return waiting_.front().epoch != epoch_; }

  const int cores_;
  const int max_running_;
  std::deque<Call> waiting_;
  int running_ = 0;
  // How many running calls count against the cores.
  int counted_ = 0;
  int64_t epoch_ = 0;
  int64_t started_ = 0;
  std::chrono::nanoseconds mean_duration_{0};
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_CALL_QUEUE_H_
