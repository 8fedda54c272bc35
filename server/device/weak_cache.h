#ifndef PARTITA_SERVER_DEVICE_WEAK_CACHE_H_
#define PARTITA_SERVER_DEVICE_WEAK_CACHE_H_

#include <cstddef>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace partita {

// Lets the users of equal keys share one object, without keeping that object alive. Not
// thread-safe.
template <typename Key, typename T>
class WeakCache {
 public:
  // Returns the key's object if someone still holds it, and otherwise makes one from `args`.
  template <typename... Args>
  std::shared_ptr<T> FindOrMake(const Key& key, Args&&... args) {
    if (objects_.size() >= sweep_at_) {
      absl::erase_if(objects_, [](const auto& item) { return item.second.expired(); });
      sweep_at_ = 2 * objects_.size() + 1;
    }
    std::weak_ptr<T>& known = objects_[key];
    std::shared_ptr<T> object = known.lock();
    if (object == nullptr) known = object = std::make_shared<T>(std::forward<Args>(args)...);
    return object;
  }

 private:
  absl::flat_hash_map<Key, std::weak_ptr<T>> objects_;
  // Expired entries are erased when the map has doubled, which costs amortised constant time.
  size_t sweep_at_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_DEVICE_WEAK_CACHE_H_
