#include "server/session/rendezvous.h"

#include "tensor/errors.h"

namespace partita {

void Rendezvous::Step::Put(std::map<std::string, Tensor> tensors) {
  {
    const std::lock_guard lock(mutex_);
    tensors_.merge(tensors);
  }
  changed_.notify_all();
}

void Rendezvous::Step::End(absl::Status outcome) {
  {
    const std::lock_guard lock(mutex_);
    outcome_ = std::move(outcome);
  }
  changed_.notify_all();
}

absl::StatusOr<std::optional<Tensor>> Rendezvous::Step::Take(const std::string& key,
                                                             const Cancellation& cancellation) {
  constexpr std::chrono::milliseconds kCancellationPoll(20);
  std::unique_lock lock(mutex_);
  while (true) {
    if (auto sent = tensors_.extract(key)) return std::move(sent.mapped());
    if (outcome_) {
      RETURN_IF_ERROR(*outcome_);
      return std::nullopt;
    }
    RETURN_IF_ERROR(cancellation.Check());
    changed_.wait_for(lock, kCancellationPoll);
  }
}

std::shared_ptr<Rendezvous::Step> Rendezvous::Open(const std::string& owner, int64_t step) {
  const std::pair key(owner, step);
  const std::lock_guard lock(mutex_);
  std::weak_ptr<Step>& known = steps_[key];
  if (std::shared_ptr<Step> open = known.lock()) return open;
  const auto close = [this, key](Step* closing) {
    delete closing;
    const std::lock_guard again(mutex_);
    // It may have been opened anew meanwhile.
    if (const auto found = steps_.find(key); found != steps_.end() && found->second.expired())
      steps_.erase(found);
  };
  std::shared_ptr<Step> fresh(new Step, close);
  known = fresh;
  return fresh;
}

}  // namespace partita
