#ifndef PARTITA_KERNELS_OPS_CANCELLATION_H_
#define PARTITA_KERNELS_OPS_CANCELLATION_H_

#include <atomic>
#include <chrono>

#include "absl/status/status.h"

namespace partita {

// Tells a call to stop: on request, at a deadline, or when its parent does.
// Cancel and Check are thread-safe; the setters come before the call starts.
class Cancellation {
 public:
  using Clock = std::chrono::steady_clock;

  // Keeps the earlier of this deadline and the one before.
  void LimitTo(std::chrono::nanoseconds timeout);
  void set_parent(const Cancellation* parent) { parent_ = parent; }

  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }

  // Takes a few nanoseconds, and sees a deadline up to one clock tick late.
  bool ShouldStop() const {
    return cancelled_.load(std::memory_order_relaxed) || (deadline_ != kNever && Expired()) ||
           (parent_ != nullptr && parent_->ShouldStop());
  }
  absl::Status Check() const { return ShouldStop() ? Reason() : absl::OkStatus(); }

 private:
  static constexpr std::chrono::nanoseconds kNever = std::chrono::nanoseconds::max();

  bool Expired() const;
  absl::Status Reason() const;

  std::atomic<bool> cancelled_ = false;
  std::chrono::nanoseconds deadline_ = kNever;
  const Cancellation* parent_ = nullptr;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_CANCELLATION_H_
