#ifndef PARTITA_SERVER_DEVICE_LRU_CACHE_H_
#define PARTITA_SERVER_DEVICE_LRU_CACHE_H_

#include <cstddef>
#include <list>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace partita {

// A map from strings that evicts the least recently used entry when it is full. Not thread-safe.
template <typename T>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  using Items = std::list<std::pair<std::string, T>>;

  size_t size() const { return items_.size(); }
  // The most recently used comes first.
  const Items& items() const { return items_; }

  // Returns null if the key is absent. The pointer is valid until the next FindOrAdd.
  T* Find(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    items_.splice(items_.begin(), items_, found->second);
    return &found->second->second;
  }

  T& FindOrAdd(std::string_view key) {
    if (T* value = Find(key)) return *value;
    if (items_.size() == capacity_) {
      index_.erase(items_.back().first);
      items_.pop_back();
    }
    items_.emplace_front(key, T());
    index_.emplace(items_.front().first, items_.begin());
    return items_.front().second;
  }

  void Erase(std::string_view key) {
    if (const auto entry = index_.extract(key)) items_.erase(entry.mapped());
  }

 private:
  size_t capacity_;
  Items items_;
  absl::flat_hash_map<std::string_view, typename Items::iterator> index_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_DEVICE_LRU_CACHE_H_
