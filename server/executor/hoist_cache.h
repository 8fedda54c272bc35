#ifndef PARTITA_SERVER_EXECUTOR_HOIST_CACHE_H_
#define PARTITA_SERVER_EXECUTOR_HOIST_CACHE_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "server/device/weak_cache.h"
#include "tensor/tensor.h"

namespace partita {

// Caches the results of hoisted functions, such as prepacked weights, within a memory budget. Plans
// whose hoisted functions have the same fingerprint share one entry. Thread-safe.
class HoistCache {
 public:
  // The latest results of one hoisted function. They are freed with the last plan that uses them.
  class CacheEntry {
   public:
    explicit CacheEntry(HoistCache& cache) : cache_(cache) {}
    CacheEntry(const CacheEntry&) = delete;
    CacheEntry& operator=(const CacheEntry&) = delete;
    ~CacheEntry() { cache_.bytes_ -= bytes_; }

    // Copies the results out, if they were computed from these versions of the variables.
    bool Find(std::span<const uint64_t> versions, Tensor* results) const;
    // Replaces the results. It keeps nothing if the entry is empty and the budget is spent.
    void Keep(std::span<const uint64_t> versions, std::span<const Tensor> results, int64_t bytes);

   private:
    HoistCache& cache_;
    mutable std::mutex mutex_;
    std::vector<uint64_t> versions_;
    std::vector<Tensor> results_;
    int64_t bytes_ = 0;
  };

  explicit HoistCache(int64_t budget) : budget_(budget) {}

  int64_t budget() const { return budget_; }
  std::shared_ptr<CacheEntry> EntryFor(const std::string& fingerprint);

 private:
  const int64_t budget_;
  std::atomic<int64_t> bytes_ = 0;
  std::mutex mutex_;
  WeakCache<std::string, CacheEntry> cache_entries_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_EXECUTOR_HOIST_CACHE_H_
