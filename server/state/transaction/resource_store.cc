#include "server/state/transaction/resource_store.h"

#include <algorithm>

namespace partita {

void ResourceStore::WaitAlsoFor(const PendingFlush& flush, PendingFlush& pending_flush) {
  if (flush == nullptr) return;
  if (pending_flush == nullptr ||
      (flush->number() > pending_flush->number() && pending_flush->failure().ok()))
    pending_flush = flush;
}

std::shared_ptr<Cell> ResourceStore::FindOrAdd(std::string_view container, std::string_view name) {
  const std::lock_guard lock(mutex_);
  return CellNamed(container, name);
}

std::shared_ptr<Cell> ResourceStore::CellNamed(std::string_view container, std::string_view name) {
  if (const auto found = cells_.find({container, name}); found != cells_.end())
    return found->second;
  if (cells_.size() >= sweep_at_size_) SweepUnusedCells();
  auto cell = std::make_shared<Cell>(std::string(container), std::string(name));
  // The name may have had a value that an older snapshot should see.
  cell->commit_ = swept_commit_;
  cell->durability_ = policy_.Of(container);
  cell->shard_lease_ = shards_.Of(container);
  cells_.emplace(std::pair<std::string_view, std::string_view>(cell->container(), cell->name()),
                 cell);
  return cell;
}

void ResourceStore::SweepUnusedCells() {
  std::erase_if(cells_, [&](const auto& entry) {
    const std::shared_ptr<Cell>& cell = entry.second;
    if (cell->state_ != nullptr || cell.use_count() > 1) return false;
    swept_commit_ = std::max(swept_commit_, cell->commit_);
    return true;
  });
  sweep_at_size_ = 2 * cells_.size() + 64;
}

std::vector<std::shared_ptr<Cell>> ResourceStore::CellsOf(std::string_view container,
                                                          Match match) const {
  std::vector<std::shared_ptr<Cell>> cells;
  for (auto entry = cells_.lower_bound({container, ""}); entry != cells_.end(); ++entry) {
    const std::string& name = entry->second->container();
    if (match == Match::kExactly ? name != container : !name.starts_with(container)) break;
    cells.push_back(entry->second);
  }
  return cells;
}

std::vector<ResourceStore::Listing> ResourceStore::List(std::string_view container, Match match) {
  std::vector<Listing> listings;
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Cell>& cell : CellsOf(container, match)) {
    if (cell->state_ != nullptr) listings.push_back({.cell = cell, .state = cell->state_});
  }
  return listings;
}

void ResourceStore::Observe(const Cell& cell, FlushDependency& dependency) {
  dependency.is_strict |= cell.durability_ == Durability::kSync || cell.unconfirmed_ != nullptr;
  dependency.saw_unstored |= !flush_queue_.IsStored(cell);
  if (cell.unconfirmed_ != nullptr) WaitAlsoFor(cell.unconfirmed_, dependency.pending_flush);
  if (dependency.is_strict && dependency.saw_unstored) AwaitFlush(dependency);
}

void ResourceStore::AwaitFlush(FlushDependency& dependency) {
  if (!flush_queue_.is_awaited()) backlog_changed_.notify_all();
  WaitAlsoFor(flush_queue_.Await(dependency.saw_unstored), dependency.pending_flush);
}

Durability ResourceStore::DurabilityOf(std::string_view container) {
  const std::lock_guard lock(mutex_);
  return policy_.Of(container);
}

std::vector<std::string> ResourceStore::ConfiguredContainers() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> containers;
  containers.reserve(policy_.by_container.size());
  for (const auto& [container, mode] : policy_.by_container) containers.push_back(container);
  return containers;
}

void ResourceStore::SetMode(const std::string& container, std::optional<Durability> mode) {
  const int64_t charge = Quota::ChargeForRecord(container, "", 0);
  if (!mode) {
    if (policy_.by_container.erase(container) > 0) quota_.Add(container, -charge);
  } else if (policy_.by_container.insert_or_assign(container, *mode).second) {
    quota_.Add(container, charge);
  }
}

void ResourceStore::ApplyPolicy(std::string_view container) {
  const Durability mode = policy_.Of(container);
  for (const std::string& name :
       {std::string(container), std::string(kRequestsPrefix).append(container)}) {
    for (const std::shared_ptr<Cell>& cell : CellsOf(name, Match::kExactly)) {
      if (cell->durability_.exchange(mode) == Durability::kOff) flush_queue_.Add(cell, nullptr);
      quota_.Recount(*cell);
    }
  }
}

void ResourceStore::Restore(const Contents& contents) {
  for (const auto& [container, mode] : contents.modes) SetMode(container, mode);
  for (const auto& [key, state] : contents.resources) {
    const std::shared_ptr<Cell> cell = CellNamed(key.container, key.name);
    cell->state_ = state;
    quota_.Recount(*cell);
  }
}

}  // namespace partita
