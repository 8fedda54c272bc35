#ifndef PARTITA_KERNELS_FRAMEWORK_CANCELLATION_H_
#define PARTITA_KERNELS_FRAMEWORK_CANCELLATION_H_

#include <array>
#include <atomic>
#include <chrono>

#include "absl/status/status.h"

namespace partita {

// A cancellation token. It tells a call to stop when Cancel is called, when its deadline passes, or
// when a parent token says so. Cancel and Check are thread-safe, but the setters must be called
// before the call starts.
class Cancellation {
 public:
  // Sets a deadline, unless an earlier one is already set.
  void LimitTo(std::chrono::nanoseconds timeout);
  void set_parents(const Cancellation* first, const Cancellation* second) {
    parents_ = {first, second};
  }

  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }

  // This takes a few nanoseconds. It reads a coarse clock, so it may see a deadline one tick late.
  bool ShouldStop() const {
    return cancelled_.load(std::memory_order_relaxed) || (deadline_ != kNever && Expired()) ||
           (parents_[0] != nullptr && (parents_[0]->ShouldStop() || parents_[1]->ShouldStop()));
  }
  absl::Status Check() const { return ShouldStop() ? Reason() : absl::OkStatus(); }

 private:
  static constexpr std::chrono::nanoseconds kNever = std::chrono::nanoseconds::max();

  bool Expired() const;
  bool IsPastDeadline() const;
  absl::Status Reason() const;

  std::atomic<bool> cancelled_ = false;
  std::chrono::nanoseconds deadline_ = kNever;
  std::array<const Cancellation*, 2> parents_{};
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_CANCELLATION_H_
