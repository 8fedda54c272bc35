// The methods of Journal by which a group arrives at a replica or leaves it.

#include "server/state/resources/resource_codec.h"
#include "server/state/transaction/journal.h"

namespace partita {

namespace {

using State = ShardLease::State;

// Whether evicting the group would lose something that is only in memory.
bool HasUnstoredState(const CellTable& cells, std::string_view group) {
  return cells.AnyInGroup(group, "", [](const std::shared_ptr<Cell>& cell) {
    const ResourceState* state = cell->state().get();
    return state != nullptr && (cell->durability() == Durability::kOff || !IsStorable(*state));
  });
}

}  // namespace

void Journal::Adopt(const std::string& group, int64_t token, const LoadedRecords& contents) {
  CellTable::Discarded discarded;
  const Writer writer(*this);
  const LockedCells cells = store_.Lock();
  cells->Adopt(*cells->shards().Of(group), token, contents, discarded);
}

std::vector<int64_t> Journal::Release(std::span<const std::string> groups, bool forced) {
  CellTable::Discarded discarded;
  Writer writer(*this);
  LockedCells cells = store_.Lock();
  std::map<std::shared_ptr<ShardLease>, int64_t> leaving;
  for (const std::string& group : groups) {
    const std::shared_ptr<ShardLease> shard_lease = cells->shards().Of(group);
    if (shard_lease->state != State::kOwned || (!forced && HasUnstoredState(*cells, group)))
      continue;
    // From here on, nothing commits to it.
    shard_lease->state = State::kLeaving;
    leaving.emplace(shard_lease, shard_lease->token);
  }
  if (leaving.empty()) return {};
  cells.unlock();
  const bool is_stored = writer.Flush(/*with_periodic_changes=*/true).ok();
  cells.lock();
  std::vector<int64_t> tokens;
  for (const auto& [shard_lease, token] : leaving) {
    if (!is_stored && shard_lease->state == State::kLeaving) {
      shard_lease->state = State::kOwned;
    } else {
      cells->Evict(*shard_lease, discarded);
      tokens.push_back(token);
    }
  }
  return tokens;
}

void Journal::EvictAll() {
  CellTable::Discarded discarded;
  Writer writer(*this);
  LockedCells cells = store_.Lock();
  Groups leaving;
  for (const auto& [group, shard_lease] : cells->shards().leases()) {
    if (shard_lease->state == State::kAbsent) continue;
    shard_lease->state = State::kLeaving;
    leaving.insert(shard_lease);
  }
  cells.unlock();
  // The fence makes this flush fail, and with it the calls that wait for it.
  writer.Flush(/*with_periodic_changes=*/true).IgnoreError();
  cells.lock();
  for (const std::shared_ptr<ShardLease>& shard_lease : leaving)
    cells->Evict(*shard_lease, discarded);
}

}  // namespace partita
