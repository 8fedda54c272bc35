// Journal's part in a group's coming to a replica, and in its leaving.

#include "server/state/transaction/journal.h"

namespace partita {

using State = ShardLease::State;

void Journal::Adopt(const std::string& group, int64_t token, const Contents& contents) {
  LocalShards::Discarded discarded;
  const std::lock_guard write_lock(write_mutex_);
  const std::lock_guard lock(store_.mutex_);
  store_.shards_.Adopt(*store_.shards_.Of(group), token, contents, discarded);
}

std::vector<int64_t> Journal::Release(std::span<const std::string> groups, bool forced) {
  LocalShards& shards = store_.shards_;
  LocalShards::Discarded discarded;
  const std::lock_guard write_lock(write_mutex_);
  std::unique_lock lock(store_.mutex_);
  std::map<std::shared_ptr<ShardLease>, int64_t> leaving;
  for (const std::string& group : groups) {
    const std::shared_ptr<ShardLease> shard_lease = shards.Of(group);
    if (shard_lease->state != State::kOwned || (!forced && shards.HasUnstoredState(group)))
      continue;
    // From here on, nothing commits to it.
    shard_lease->state = State::kLeaving;
    leaving.emplace(shard_lease, shard_lease->token);
  }
  if (leaving.empty()) return {};
  lock.unlock();
  const bool is_stored = FlushQueued(true, nullptr).ok();
  lock.lock();
  std::vector<int64_t> tokens;
  for (const auto& [shard_lease, token] : leaving) {
    if (!is_stored && shard_lease->state == State::kLeaving) {
      shard_lease->state = State::kOwned;
    } else {
      shards.Evict(*shard_lease, discarded);
      tokens.push_back(token);
    }
  }
  return tokens;
}

void Journal::EvictAll() {
  LocalShards::Discarded discarded;
  const std::lock_guard write_lock(write_mutex_);
  std::unique_lock lock(store_.mutex_);
  Groups leaving;
  for (const auto& [group, shard_lease] : store_.shards_.groups_) {
    if (shard_lease->state == State::kAbsent) continue;
    shard_lease->state = State::kLeaving;
    leaving.insert(shard_lease);
  }
  lock.unlock();
  // The fence refuses it, and so the calls that wait for it fail.
  FlushQueued(true, nullptr).IgnoreError();
  lock.lock();
  for (const std::shared_ptr<ShardLease>& shard_lease : leaving)
    store_.shards_.Evict(*shard_lease, discarded);
}

}  // namespace partita
