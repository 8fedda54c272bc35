#include "server/state/transaction/cell_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace partita {

std::shared_ptr<Cell> CellTable::FindOrAdd(std::string_view container, std::string_view name) {
  if (const auto found = cells_.find({container, name}); found != cells_.end())
    return found->second;
  if (cells_.size() >= sweep_at_size_) SweepUnusedCells();
  // A swept cell of this name may have had a state that an older snapshot should see, so the new
  // cell must not look older than that.
  auto cell = std::make_shared<Cell>(std::string(container), std::string(name), swept_commit_,
                                     policy_.Of(container), shards_.Of(container));
  cells_.emplace(std::pair<std::string_view, std::string_view>(cell->container(), cell->name()),
                 cell);
  return cell;
}

void CellTable::SweepUnusedCells() {
  std::erase_if(cells_, [&](const auto& entry) {
    const std::shared_ptr<Cell>& cell = entry.second;
    if (cell->state() != nullptr || cell.use_count() > 1) return false;
    swept_commit_ = std::max(swept_commit_, cell->commit());
    return true;
  });
  sweep_at_size_ = 2 * cells_.size() + 64;
}

CellTable::Cells CellTable::CellsOf(std::string_view container, ContainerMatch match) const {
  Cells cells;
  for (auto entry = cells_.lower_bound({container, ""}); entry != cells_.end(); ++entry) {
    const std::string& name = entry->second->container();
    if (match == ContainerMatch::kExactly ? name != container : !name.starts_with(container)) break;
    cells.push_back(entry->second);
  }
  return cells;
}

bool CellTable::AnyInGroup(std::string_view group, std::string_view prefix,
                           absl::FunctionRef<bool(const std::shared_ptr<Cell>&)> predicate) const {
  const auto any_between = [&](const std::string& first, const std::string& end) {
    return std::any_of(cells_.lower_bound({first, ""}), cells_.lower_bound({end, ""}),
                       [&](const auto& entry) { return predicate(entry.second); });
  };
  const std::string name = absl::StrCat(prefix, group);
  // The digit 0 follows the slash in ASCII, so the second range is all that starts with "name/".
  return any_between(name, name + '\0') || any_between(name + '/', name + '0');
}

CellTable::Cells CellTable::CellsOfGroup(std::string_view group, std::string_view prefix) const {
  Cells cells;
  AnyInGroup(group, prefix, [&](const std::shared_ptr<Cell>& cell) {
    cells.push_back(cell);
    return false;
  });
  return cells;
}

std::shared_ptr<const ResourceState> CellTable::Install(Cell& cell,
                                                        std::shared_ptr<const ResourceState> state,
                                                        uint64_t commit) {
  std::shared_ptr<const ResourceState> old = cell.Install(std::move(state), commit);
  quota_.Recount(cell);
  return old;
}

void CellTable::Empty(std::span<const std::shared_ptr<Cell>> cells, Discarded& discarded) {
  const uint64_t commit = NewCommit();
  for (const std::shared_ptr<Cell>& cell : cells) {
    discarded.push_back(Install(*cell, nullptr, commit));
    flush_queue_.Forget(*cell);
  }
}

void CellTable::SetMode(const std::string& container, std::optional<Durability> mode) {
  const int64_t charge = Quota::ChargeForRecord(container, "", 0);
  if (!mode) {
    if (policy_.by_container.erase(container) > 0) quota_.Add(container, -charge);
  } else if (policy_.by_container.insert_or_assign(container, *mode).second) {
    quota_.Add(container, charge);
  }
}

void CellTable::ChangeMode(const std::string& container, std::optional<Durability> mode) {
  SetMode(container, mode);
  for (const std::string& name : {container, absl::StrCat(kRequestsPrefix, container)}) {
    for (const std::shared_ptr<Cell>& cell : CellsOf(name, ContainerMatch::kExactly)) {
      const bool was_off = cell->durability() == Durability::kOff;
      cell->set_durability(policy_.Of(container));
      if (was_off) flush_queue_.Add(cell, nullptr);
      quota_.Recount(*cell);
    }
  }
}

void CellTable::Restore(const LoadedRecords& contents) {
  for (const auto& [container, mode] : contents.modes) SetMode(container, mode);
  for (const auto& [key, state] : contents.resources) {
    const std::shared_ptr<Cell> cell = FindOrAdd(key.container, key.name);
    Install(*cell, state, cell->commit());
  }
}

void CellTable::Adopt(ShardLease& shard_lease, int64_t token, const LoadedRecords& contents,
                      Discarded& discarded) {
  Evict(shard_lease, discarded);
  shard_lease.state = ShardLease::State::kOwned;
  shard_lease.token = token;
  Restore(contents);
  AdvanceEpoch();
  for (const std::string_view prefix : {std::string_view(), kRequestsPrefix}) {
    for (const std::shared_ptr<Cell>& cell : CellsOfGroup(shard_lease.group, prefix)) {
      cell->set_durability(policy_.Of(cell->container()));
      quota_.Recount(*cell);
    }
  }
}

void CellTable::Evict(ShardLease& shard_lease, Discarded& discarded) {
  Empty(CellsOfGroup(shard_lease.group, ""), discarded);
  Empty(CellsOfGroup(shard_lease.group, kRequestsPrefix), discarded);
  shard_lease = {.group = shard_lease.group, .since = last_commit_};
  const auto& modes = policy_.by_container;
  std::vector<std::string> configured = {shard_lease.group};
  for (auto mode = modes.lower_bound(shard_lease.group + '/');
       mode != modes.lower_bound(shard_lease.group + '0'); ++mode)
    configured.push_back(mode->first);
  for (const std::string& container : configured) SetMode(container, std::nullopt);
}

}  // namespace partita
