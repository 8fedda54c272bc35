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

// The results of recipes, shared by all the plans that have the same ones. Thread-safe.
class HoistCache {
 public:
  // The latest results of one recipe. They go when the last plan that uses them does.
  class CacheEntry {
   public:
    explicit CacheEntry(HoistCache& cache) : cache_(cache) {}
    CacheEntry(const CacheEntry&) = delete;
    CacheEntry& operator=(const CacheEntry&) = delete;
    ~CacheEntry() { cache_.bytes_ -= bytes_; }

    // Copies the results, if they come from these versions of the recipe's variables.
    bool Find(std::span<const uint64_t> versions, Tensor* results) const;
    // Keeps nothing if the budget is spent.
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
