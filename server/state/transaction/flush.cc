#include "server/state/transaction/flush.h"

#include <future>
#include <utility>

namespace partita {

void Flush::WhenOver(Callback callback) {
  std::unique_lock lock(mutex_);
  if (!outcome_) {
    callbacks_.push_back(std::move(callback));
    return;
  }
  const absl::Status outcome = Unshared(*outcome_);
  lock.unlock();
  callback(outcome);
}

absl::Status Flush::Wait() {
  const auto promise = std::make_shared<std::promise<absl::Status>>();
  WhenOver([promise](const absl::Status& status) { promise->set_value(Unshared(status)); });
  return promise->get_future().get();
}

absl::Status Flush::failure() const {
  const std::lock_guard lock(mutex_);
  return outcome_ ? Unshared(*outcome_) : absl::OkStatus();
}

void Flush::SetOutcome(absl::Status status) {
  const std::lock_guard lock(mutex_);
  outcome_ = Unshared(status);
}

void Flush::Notify() {
  std::vector<Callback> callbacks;
  {
    const std::lock_guard lock(mutex_);
    callbacks.swap(callbacks_);
  }
  const absl::Status outcome = failure();
  for (const Callback& callback : callbacks) callback(outcome);
}

void WaitAlsoFor(const PendingFlush& flush, PendingFlush& pending_flush) {
  if (flush == nullptr) return;
  if (pending_flush == nullptr ||
      (flush->number() > pending_flush->number() && pending_flush->failure().ok()))
    pending_flush = flush;
}

}  // namespace partita
