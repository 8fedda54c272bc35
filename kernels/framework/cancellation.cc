#include "kernels/framework/cancellation.h"

#include <algorithm>
#include <ctime>

namespace partita {
namespace {

std::chrono::nanoseconds Now(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

void Cancellation::LimitTo(std::chrono::nanoseconds timeout) {
  const std::chrono::nanoseconds now = Now(CLOCK_MONOTONIC);
  if (timeout < kNever - now) deadline_ = std::min(deadline_, now + timeout);
}

bool Cancellation::Expired() const { return Now(CLOCK_MONOTONIC_COARSE) >= deadline_; }

bool Cancellation::IsPastDeadline() const {
  return Now(CLOCK_MONOTONIC) >= deadline_ ||
         (parents_[0] != nullptr &&
          (parents_[0]->IsPastDeadline() || parents_[1]->IsPastDeadline()));
}

absl::Status Cancellation::Reason() const {
  if (IsPastDeadline()) return absl::DeadlineExceededError("the call ran past its deadline");
  return absl::CancelledError("the call was cancelled");
}

}  // namespace partita
