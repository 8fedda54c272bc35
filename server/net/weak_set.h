#ifndef PARTITA_SERVER_NET_WEAK_SET_H_
#define PARTITA_SERVER_NET_WEAK_SET_H_

#include <memory>
#include <mutex>
#include <vector>

namespace partita {

// A set of weak pointers, from which expired ones are pruned. Thread-safe.
template <typename T>
class WeakSet {
 public:
  void Add(std::weak_ptr<T> item) {
    const std::lock_guard lock(mutex_);
    if (items_.size() >= prune_at_size_) {
      std::erase_if(items_, [](const std::weak_ptr<T>& each) { return each.expired(); });
      prune_at_size_ = 2 * items_.size() + 1;
    }
    items_.push_back(std::move(item));
  }

  std::vector<std::shared_ptr<T>> Live() const {
    std::vector<std::shared_ptr<T>> live;
    const std::lock_guard lock(mutex_);
    for (const std::weak_ptr<T>& item : items_) {
      if (std::shared_ptr<T> held = item.lock()) live.push_back(std::move(held));
    }
    return live;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::weak_ptr<T>> items_;
  size_t prune_at_size_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_WEAK_SET_H_
