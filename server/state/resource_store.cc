#include "server/state/resource_store.h"

#include <algorithm>

namespace partita {

std::shared_ptr<Cell> ResourceStore::FindOrAdd(std::string_view container, std::string_view name) {
  const std::lock_guard lock(mutex_);
  if (const auto found = cells_.find({container, name}); found != cells_.end())
    return found->second;
  if (cells_.size() >= sweep_at_size_) SweepUnusedCells();
  auto cell = std::make_shared<Cell>(std::string(container), std::string(name));
  // The name may have had a value that an older snapshot should see.
  cell->commit_ = swept_commit_;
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

std::vector<ResourceStore::Listing> ResourceStore::List(std::string_view container, Match match) {
  std::vector<Listing> listings;
  const std::lock_guard lock(mutex_);
  for (auto entry = cells_.lower_bound({container, ""}); entry != cells_.end(); ++entry) {
    const std::shared_ptr<Cell>& cell = entry->second;
    if (match == Match::kExactly ? cell->container() != container
                                 : !cell->container().starts_with(container))
      break;
    if (cell->state_ != nullptr) listings.push_back({.cell = cell, .state = cell->state_});
  }
  return listings;
}

}  // namespace partita
