#include "server/executor/hoist_cache.h"

#include <algorithm>

namespace partita {

bool HoistCache::CacheEntry::Find(std::span<const uint64_t> versions, Tensor* results) const {
  const std::lock_guard lock(mutex_);
  if (results_.empty() || !std::ranges::equal(versions, versions_)) return false;
  std::ranges::copy(results_, results);
  return true;
}

void HoistCache::CacheEntry::Keep(std::span<const uint64_t> versions,
                                  std::span<const Tensor> results, int64_t bytes) {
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

std::shared_ptr<HoistCache::CacheEntry> HoistCache::EntryFor(const std::string& fingerprint) {
  const std::lock_guard lock(mutex_);
  return cache_entries_.FindOrMake(fingerprint, *this);
}

}  // namespace partita
