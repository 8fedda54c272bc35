#include "server/state/transaction/local_shards.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace partita {
namespace {

constexpr LeaseClock::Time kExpired{};

}  // namespace

void LocalShards::ShareThrough(Ownership& ownership) {
  ownership_ = &ownership;
  cells_.Lock()->shards().StartSharing();
}

int64_t LocalShards::TokenOf(std::string_view group) {
  const LockedCells cells = cells_.Lock();
  const ShardTable::Leases& leases = cells->shards().leases();
  const auto found = leases.find(group);
  const bool is_owned = found != leases.end() && found->second->state == ShardLease::State::kOwned;
  return is_owned ? found->second->token : 0;
}

std::vector<std::string> LocalShards::OwnedGroups() {
  std::vector<std::string> owned;
  const LockedCells cells = cells_.Lock();
  for (const auto& [group, shard_lease] : cells->shards().leases()) {
    if (shard_lease->state == ShardLease::State::kOwned) owned.push_back(group);
  }
  return owned;
}

bool LocalShards::IsEmpty(std::string_view group) {
  const auto exists = [](const auto& cell) { return cell->state() != nullptr; };
  return !cells_.Lock()->AnyInGroup(group, "", exists);
}

bool LocalShards::IsInUse(std::string_view group) {
  const auto is_locked = [](const auto& cell) { return !cell->lock().empty(); };
  const LockedCells cells = cells_.Lock();
  return cells->AnyInGroup(group, "", is_locked) ||
         cells->AnyInGroup(group, kRequestsPrefix, is_locked);
}

bool LocalShards::UpdateCopy(const std::string& container,
                             std::vector<LoadedRecords::Resource> changes, bool is_whole,
                             LeaseClock::Time end) {
  CellTable::Discarded discarded;
  const LockedCells cells = cells_.Lock();
  const std::shared_ptr<ShardLease> shard_lease = cells->shards().Of(container);
  if (shard_lease->state != ShardLease::State::kAbsent) return false;
  if (!is_whole && !shard_lease->copies.contains(container)) return false;
  if (is_whole) cells->Empty(cells->CellsOf(container, ContainerMatch::kExactly), discarded);
  const uint64_t commit = cells->NewCommit();
  for (LoadedRecords::Resource& change : changes) {
    const std::shared_ptr<Cell> cell = cells->FindOrAdd(container, change.key.name);
    // A copy counts against its owner's quota, not this one.
    discarded.push_back(cell->Install(std::move(change.state), commit));
  }
  cells->AdvanceEpoch();
  shard_lease->copies[container] = end;
  return true;
}

bool LocalShards::RenewOwnedCopy(const std::string& container, std::chrono::nanoseconds duration) {
  const LockedCells cells = cells_.Lock();
  const std::shared_ptr<ShardLease> shard_lease = cells->shards().Of(container);
  if (shard_lease->state == ShardLease::State::kAbsent) return false;
  LeaseClock::Time& end = shard_lease->copies[container];
  // Without the lease, another owner may have changed the state along with the functions.
  if (end != kExpired || has_lease())
    end = std::min(LeaseClock::Now(), lease_end_.load()) + duration;
  return true;
}

void LocalShards::ExpireCopy(const std::string& container) {
  const LockedCells cells = cells_.Lock();
  const std::shared_ptr<ShardLease> shard_lease = cells->shards().Of(container);
  if (const auto copy = shard_lease->copies.find(container); copy != shard_lease->copies.end())
    copy->second = kExpired;
}

void LocalShards::DropCopy(const std::string& container) {
  CellTable::Discarded discarded;
  const LockedCells cells = cells_.Lock();
  const std::shared_ptr<ShardLease> shard_lease = cells->shards().Of(container);
  if (shard_lease->copies.erase(container) > 0 && shard_lease->state == ShardLease::State::kAbsent)
    cells->Empty(cells->CellsOf(container, ContainerMatch::kExactly), discarded);
}

}  // namespace partita
