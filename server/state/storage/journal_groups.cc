// Journal's part in a group's coming to a replica, and in its leaving.

#include "server/state/storage/journal.h"

namespace partita {

using State = Holding::State;

void Journal::Adopt(const std::string& group, int64_t token, const Contents& contents) {
  Holdings::Discarded discarded;
  const std::lock_guard write_lock(write_mutex_);
  const std::lock_guard lock(store_.mutex_);
  store_.holdings_.Adopt(*store_.holdings_.Of(group), token, contents, discarded);
}

std::vector<int64_t> Journal::Release(std::span<const std::string> groups, bool forced) {
  Holdings& holdings = store_.holdings_;
  Holdings::Discarded discarded;
  const std::lock_guard write_lock(write_mutex_);
  std::unique_lock lock(store_.mutex_);
  std::map<std::shared_ptr<Holding>, int64_t> leaving;
  for (const std::string& group : groups) {
    const std::shared_ptr<Holding> holding = holdings.Of(group);
    if (holding->state != State::kOwned || (!forced && holdings.HasUnstoredState(group))) continue;
    // From here on, nothing commits to it.
    holding->state = State::kLeaving;
    leaving.emplace(holding, holding->token);
  }
  if (leaving.empty()) return {};
  lock.unlock();
  const bool is_stored = FlushBacklog(true, nullptr).ok();
  lock.lock();
  std::vector<int64_t> tokens;
  for (const auto& [holding, token] : leaving) {
    if (!is_stored && holding->state == State::kLeaving) {
      holding->state = State::kOwned;
    } else {
      holdings.Evict(*holding, discarded);
      tokens.push_back(token);
    }
  }
  return tokens;
}

void Journal::EvictAll() {
  Holdings::Discarded discarded;
  const std::lock_guard write_lock(write_mutex_);
  std::unique_lock lock(store_.mutex_);
  Groups leaving;
  for (const auto& [group, holding] : store_.holdings_.groups_) {
    if (holding->state == State::kAbsent) continue;
    holding->state = State::kLeaving;
    leaving.insert(holding);
  }
  lock.unlock();
  // The fence refuses it, and so the calls that wait for it fail.
  FlushBacklog(true, nullptr).IgnoreError();
  lock.lock();
  for (const std::shared_ptr<Holding>& holding : leaving)
    store_.holdings_.Evict(*holding, discarded);
}

}  // namespace partita
