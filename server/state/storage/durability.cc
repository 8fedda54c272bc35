#include "server/state/storage/durability.h"

#include <future>

#include "absl/strings/strip.h"

namespace partita {
namespace {

// Threads get copies of their own. A shared Status counts its references inside
// the packaged Abseil, where ThreadSanitizer cannot see it done.
absl::Status Unshared(const absl::Status& status) { return {status.code(), status.message()}; }

}  // namespace

std::string_view DurabilityName(Durability mode) {
  if (mode == Durability::kOff) return "off";
  return mode == Durability::kPeriodic ? "periodic" : "sync";
}

std::optional<Durability> DurabilityFromName(std::string_view name) {
  for (const Durability mode : {Durability::kOff, Durability::kPeriodic, Durability::kSync}) {
    if (DurabilityName(mode) == name) return mode;
  }
  return std::nullopt;
}

Durability DurabilityPolicy::Of(std::string_view container) const {
  absl::ConsumePrefix(&container, kRequestsPrefix);
  if (const auto chosen = by_container.find(container); chosen != by_container.end())
    return chosen->second;
  const auto realm = by_realm.find(container.substr(0, container.find('/')));
  return realm == by_realm.end() ? Durability::kOff : realm->second;
}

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

}  // namespace partita
