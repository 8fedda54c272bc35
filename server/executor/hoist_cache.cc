#include "server/executor/hoist_cache.h"

#include <algorithm>

namespace partita {

bool HoistCache::Shelf::Find(std::span<const uint64_t> versions, Tensor* results) const {
  const std::lock_guard lock(mutex_);
  if (results_.empty() || !std::ranges::equal(versions, versions_)) return false;
  std::ranges::copy(results_, results);
  return true;
}

void HoistCache::Shelf::Keep(std::span<const uint64_t> versions, std::span<const Tensor> results,
                             int64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (results_.empty()) {
    if (cache_.bytes_.fetch_add(bytes) + bytes > cache_.budget_) {
      cache_.bytes_ -= bytes;
      return;
    }
    bytes_ = bytes;
  }
  versions_.assign(versions.begin(), versions.end());
  results_.assign(results.begin(), results.end());
}

std::shared_ptr<HoistCache::Shelf> HoistCache::ShelfFor(const std::string& fingerprint) {
  const std::lock_guard lock(mutex_);
  if (shelves_.size() >= sweep_at_) {
    absl::erase_if(shelves_, [](const auto& item) { return item.second.expired(); });
    sweep_at_ = 2 * shelves_.size() + 1;
  }
  std::weak_ptr<Shelf>& known = shelves_[fingerprint];
  std::shared_ptr<Shelf> shelf = known.lock();
  if (shelf == nullptr) known = shelf = std::make_shared<Shelf>(*this);
  return shelf;
}

}  // namespace partita
