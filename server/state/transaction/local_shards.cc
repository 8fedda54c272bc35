#include "server/state/transaction/local_shards.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "server/state/transaction/resource_store.h"

namespace partita {

using Match = ResourceStore::Match;

constexpr LeaseClock::Time kExpired{};

std::shared_ptr<ShardLease> LocalShards::Of(std::string_view container) {
  const std::string_view group = ownership_ != nullptr ? GroupOf(container) : "";
  if (group.empty()) return nullptr;
  if (const auto found = groups_.find(group); found != groups_.end()) return found->second;
  if (groups_.size() >= sweep_at_size_) Sweep();
  auto shard_lease = std::make_shared<ShardLease>(ShardLease{.group = std::string(group)});
  groups_.emplace(group, shard_lease);
  return shard_lease;
}

void LocalShards::Sweep() {
  std::erase_if(groups_, [](const auto& entry) {
    const std::shared_ptr<ShardLease>& shard_lease = entry.second;
    return shard_lease.use_count() == 1 && shard_lease->state == ShardLease::State::kAbsent &&
           shard_lease->copies.empty();
  });
  sweep_at_size_ = 2 * groups_.size() + 64;
}

bool LocalShards::HasFreshCopy(const ShardLease& shard_lease, std::string_view container) {
  const auto copy = shard_lease.copies.find(container);
  return copy != shard_lease.copies.end() && LeaseClock::Now() < copy->second;
}

bool LocalShards::Allows(const ShardLease& shard_lease, std::string_view container, bool takes_copy,
                         uint64_t snapshot) const {
  if (shard_lease.since > snapshot) return false;
  if (shard_lease.state == ShardLease::State::kOwned && has_lease()) return true;
  return takes_copy && HasFreshCopy(shard_lease, container);
}

int64_t LocalShards::TokenOf(std::string_view group) {
  const std::lock_guard lock(store_.mutex_);
  const auto found = groups_.find(group);
  const bool is_owned = found != groups_.end() && found->second->state == ShardLease::State::kOwned;
  return is_owned ? found->second->token : 0;
}

std::vector<std::string> LocalShards::OwnedGroups() {
  std::vector<std::string> owned;
  const std::lock_guard lock(store_.mutex_);
  for (const auto& [group, shard_lease] : groups_) {
    if (shard_lease->state == ShardLease::State::kOwned) owned.push_back(group);
  }
  return owned;
}

bool LocalShards::IsEmpty(std::string_view group) {
  const std::lock_guard lock(store_.mutex_);
  return !AnyCell(group, "", [](const auto& cell) { return cell->state_ != nullptr; });
}

bool LocalShards::IsInUse(std::string_view group) {
  const auto is_locked = [](const auto& cell) { return !cell->lock_.empty(); };
  const std::lock_guard lock(store_.mutex_);
  return AnyCell(group, "", is_locked) || AnyCell(group, kRequestsPrefix, is_locked);
}

bool LocalShards::HasUnstoredState(std::string_view group) const {
  return AnyCell(group, "", [](const auto& cell) {
    return cell->state_ != nullptr && cell->durability_ == Durability::kOff;
  });
}

bool LocalShards::AnyCell(std::string_view group, std::string_view prefix,
                          absl::FunctionRef<bool(const std::shared_ptr<Cell>&)> predicate) const {
  const auto any_between = [&](const std::string& first, const std::string& end) {
    return std::any_of(store_.cells_.lower_bound({first, ""}), store_.cells_.lower_bound({end, ""}),
                       [&](const auto& entry) { return predicate(entry.second); });
  };
  const std::string name = absl::StrCat(prefix, group);
  // The byte after the slash is the digit 0.
  return any_between(name, name + '\0') || any_between(name + '/', name + '0');
}

std::vector<std::shared_ptr<Cell>> LocalShards::CellsOf(std::string_view group,
                                                        std::string_view prefix) const {
  std::vector<std::shared_ptr<Cell>> cells;
  AnyCell(group, prefix, [&](const std::shared_ptr<Cell>& cell) {
    cells.push_back(cell);
    return false;
  });
  return cells;
}

void LocalShards::Empty(std::span<const std::shared_ptr<Cell>> cells, Discarded& discarded) {
  const uint64_t commit = ++store_.last_commit_;
  for (const std::shared_ptr<Cell>& cell : cells) {
    discarded.push_back(std::move(cell->state_));
    cell->commit_ = commit;
    store_.flush_queue_.Forget(*cell);
    store_.quota_.Recount(*cell);
  }
}

void LocalShards::Evict(ShardLease& shard_lease, Discarded& discarded) {
  Empty(CellsOf(shard_lease.group, ""), discarded);
  Empty(CellsOf(shard_lease.group, kRequestsPrefix), discarded);
  shard_lease = {.group = shard_lease.group, .since = store_.last_commit_};
  const auto& modes = store_.policy_.by_container;
  std::vector<std::string> configured = {shard_lease.group};
  for (auto mode = modes.lower_bound(shard_lease.group + '/');
       mode != modes.lower_bound(shard_lease.group + '0'); ++mode)
    configured.push_back(mode->first);
  for (const std::string& container : configured) store_.SetMode(container, std::nullopt);
}

void LocalShards::Adopt(ShardLease& shard_lease, int64_t token, const Contents& contents,
                        Discarded& discarded) {
  Evict(shard_lease, discarded);
  shard_lease.state = ShardLease::State::kOwned;
  shard_lease.token = token;
  store_.Restore(contents);
  ++store_.epoch_;
  for (const std::string_view prefix : {std::string_view(), kRequestsPrefix}) {
    for (const std::shared_ptr<Cell>& cell : CellsOf(shard_lease.group, prefix)) {
      cell->durability_ = store_.policy_.Of(cell->container());
      store_.quota_.Recount(*cell);
    }
  }
}

bool LocalShards::UpdateCopy(const std::string& container, std::vector<Contents::Resource> changes,
                             bool is_whole, LeaseClock::Time end) {
  Discarded discarded;
  const std::lock_guard lock(store_.mutex_);
  const std::shared_ptr<ShardLease> shard_lease = Of(container);
  if (shard_lease->state != ShardLease::State::kAbsent) return false;
  if (!is_whole && !shard_lease->copies.contains(container)) return false;
  if (is_whole) Empty(store_.CellsOf(container, Match::kExactly), discarded);
  const uint64_t commit = ++store_.last_commit_;
  for (Contents::Resource& change : changes) {
    const std::shared_ptr<Cell> cell = store_.CellNamed(container, change.key.name);
    discarded.push_back(std::exchange(cell->state_, std::move(change.state)));
    cell->commit_ = commit;
  }
  ++store_.epoch_;
  shard_lease->copies[container] = end;
  return true;
}

bool LocalShards::RenewOwnedCopy(const std::string& container, std::chrono::nanoseconds duration) {
  const std::lock_guard lock(store_.mutex_);
  const std::shared_ptr<ShardLease> shard_lease = Of(container);
  if (shard_lease->state == ShardLease::State::kAbsent) return false;
  LeaseClock::Time& end = shard_lease->copies[container];
  // Without the lease, another owner may have changed the state along with the functions.
  if (end != kExpired || has_lease())
    end = std::min(LeaseClock::Now(), lease_end_.load()) + duration;
  return true;
}

void LocalShards::ExpireCopy(const std::string& container) {
  const std::lock_guard lock(store_.mutex_);
  const std::shared_ptr<ShardLease> shard_lease = Of(container);
  if (const auto copy = shard_lease->copies.find(container); copy != shard_lease->copies.end())
    copy->second = kExpired;
}

void LocalShards::DropCopy(const std::string& container) {
  Discarded discarded;
  const std::lock_guard lock(store_.mutex_);
  const std::shared_ptr<ShardLease> shard_lease = Of(container);
  if (shard_lease->copies.erase(container) > 0 && shard_lease->state == ShardLease::State::kAbsent)
    Empty(store_.CellsOf(container, Match::kExactly), discarded);
}

}  // namespace partita
