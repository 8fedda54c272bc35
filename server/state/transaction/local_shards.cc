#include "server/state/transaction/local_shards.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "server/state/transaction/resource_store.h"

namespace partita {

using Match = ResourceStore::Match;

constexpr LeaseClock::Time kExpired{};

std::shared_ptr<Holding> Holdings::Of(std::string_view container) {
  const std::string_view group = ownership_ != nullptr ? GroupOf(container) : "";
  if (group.empty()) return nullptr;
  if (const auto found = groups_.find(group); found != groups_.end()) return found->second;
  if (groups_.size() >= sweep_at_size_) Sweep();
  auto holding = std::make_shared<Holding>(Holding{.group = std::string(group)});
  groups_.emplace(group, holding);
  return holding;
}

void Holdings::Sweep() {
  std::erase_if(groups_, [](const auto& entry) {
    const std::shared_ptr<Holding>& holding = entry.second;
    return holding.use_count() == 1 && holding->state == Holding::State::kAbsent &&
           holding->copies.empty();
  });
  sweep_at_size_ = 2 * groups_.size() + 64;
}

bool Holdings::HasFreshCopy(const Holding& holding, std::string_view container) {
  const auto copy = holding.copies.find(container);
  return copy != holding.copies.end() && LeaseClock::Now() < copy->second;
}

bool Holdings::Allows(const Holding& holding, std::string_view container, bool takes_copy,
                      uint64_t snapshot) const {
  if (holding.since > snapshot) return false;
  if (holding.state == Holding::State::kOwned && has_lease()) return true;
  return takes_copy && HasFreshCopy(holding, container);
}

int64_t Holdings::TokenOf(std::string_view group) {
  const std::lock_guard lock(store_.mutex_);
  const auto found = groups_.find(group);
  const bool is_owned = found != groups_.end() && found->second->state == Holding::State::kOwned;
  return is_owned ? found->second->token : 0;
}

std::vector<std::string> Holdings::OwnedGroups() {
  std::vector<std::string> owned;
  const std::lock_guard lock(store_.mutex_);
  for (const auto& [group, holding] : groups_) {
    if (holding->state == Holding::State::kOwned) owned.push_back(group);
  }
  return owned;
}

bool Holdings::IsEmpty(std::string_view group) {
  const std::lock_guard lock(store_.mutex_);
  return !AnyCell(group, "", [](const auto& cell) { return cell->state_ != nullptr; });
}

bool Holdings::IsInUse(std::string_view group) {
  const auto is_locked = [](const auto& cell) { return !cell->lock_.empty(); };
  const std::lock_guard lock(store_.mutex_);
  return AnyCell(group, "", is_locked) || AnyCell(group, kRequestsPrefix, is_locked);
}

bool Holdings::HasUnstoredState(std::string_view group) const {
  return AnyCell(group, "", [](const auto& cell) {
    return cell->state_ != nullptr && cell->durability_ == Durability::kOff;
  });
}

bool Holdings::AnyCell(std::string_view group, std::string_view prefix,
                       absl::FunctionRef<bool(const std::shared_ptr<Cell>&)> predicate) const {
  const auto any_between = [&](const std::string& first, const std::string& end) {
    return std::any_of(store_.cells_.lower_bound({first, ""}), store_.cells_.lower_bound({end, ""}),
                       [&](const auto& entry) { return predicate(entry.second); });
  };
  const std::string name = absl::StrCat(prefix, group);
  // The byte after the slash is the digit 0.
  return any_between(name, name + '\0') || any_between(name + '/', name + '0');
}

std::vector<std::shared_ptr<Cell>> Holdings::CellsOf(std::string_view group,
                                                     std::string_view prefix) const {
  std::vector<std::shared_ptr<Cell>> cells;
  AnyCell(group, prefix, [&](const std::shared_ptr<Cell>& cell) {
    cells.push_back(cell);
    return false;
  });
  return cells;
}

void Holdings::Empty(std::span<const std::shared_ptr<Cell>> cells, Discarded& discarded) {
  const uint64_t commit = ++store_.last_commit_;
  for (const std::shared_ptr<Cell>& cell : cells) {
    discarded.push_back(std::move(cell->state_));
    cell->commit_ = commit;
    store_.backlog_.Forget(*cell);
    store_.quota_.Recount(*cell);
  }
}

void Holdings::Evict(Holding& holding, Discarded& discarded) {
  Empty(CellsOf(holding.group, ""), discarded);
  Empty(CellsOf(holding.group, kRequestsPrefix), discarded);
  holding = {.group = holding.group, .since = store_.last_commit_};
  const auto& modes = store_.policy_.by_container;
  std::vector<std::string> configured = {holding.group};
  for (auto mode = modes.lower_bound(holding.group + '/');
       mode != modes.lower_bound(holding.group + '0'); ++mode)
    configured.push_back(mode->first);
  for (const std::string& container : configured) store_.SetMode(container, std::nullopt);
}

void Holdings::Adopt(Holding& holding, int64_t token, const Contents& contents,
                     Discarded& discarded) {
  Evict(holding, discarded);
  holding.state = Holding::State::kOwned;
  holding.token = token;
  store_.Restore(contents);
  ++store_.epoch_;
  for (const std::string_view prefix : {std::string_view(), kRequestsPrefix}) {
    for (const std::shared_ptr<Cell>& cell : CellsOf(holding.group, prefix)) {
      cell->durability_ = store_.policy_.Of(cell->container());
      store_.quota_.Recount(*cell);
    }
  }
}

bool Holdings::UpdateCopy(const std::string& container, std::vector<Contents::Resource> changes,
                          bool is_whole, LeaseClock::Time end) {
  Discarded discarded;
  const std::lock_guard lock(store_.mutex_);
  const std::shared_ptr<Holding> holding = Of(container);
  if (holding->state != Holding::State::kAbsent) return false;
  if (!is_whole && !holding->copies.contains(container)) return false;
  if (is_whole) Empty(store_.CellsOf(container, Match::kExactly), discarded);
  const uint64_t commit = ++store_.last_commit_;
  for (Contents::Resource& change : changes) {
    const std::shared_ptr<Cell> cell = store_.CellNamed(container, change.key.name);
    discarded.push_back(std::exchange(cell->state_, std::move(change.state)));
    cell->commit_ = commit;
  }
  ++store_.epoch_;
  holding->copies[container] = end;
  return true;
}

bool Holdings::VouchForCopy(const std::string& container, std::chrono::nanoseconds duration) {
  const std::lock_guard lock(store_.mutex_);
  const std::shared_ptr<Holding> holding = Of(container);
  if (holding->state == Holding::State::kAbsent) return false;
  LeaseClock::Time& end = holding->copies[container];
  // Without the lease, another owner may have changed the state along with the functions.
  if (end != kExpired || has_lease())
    end = std::min(LeaseClock::Now(), lease_end_.load()) + duration;
  return true;
}

void Holdings::ExpireCopy(const std::string& container) {
  const std::lock_guard lock(store_.mutex_);
  const std::shared_ptr<Holding> holding = Of(container);
  if (const auto copy = holding->copies.find(container); copy != holding->copies.end())
    copy->second = kExpired;
}

void Holdings::DropCopy(const std::string& container) {
  Discarded discarded;
  const std::lock_guard lock(store_.mutex_);
  const std::shared_ptr<Holding> holding = Of(container);
  if (holding->copies.erase(container) > 0 && holding->state == Holding::State::kAbsent)
    Empty(store_.CellsOf(container, Match::kExactly), discarded);
}

}  // namespace partita
