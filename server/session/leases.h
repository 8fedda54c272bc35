#ifndef PARTITA_SERVER_SESSION_LEASES_H_
#define PARTITA_SERVER_SESSION_LEASES_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/tensor/errors.h"

namespace partita {

inline constexpr std::string_view kAffinityAdvice =
    "TensorFlow's sessions and eager contexts need connection affinity: the proxy must send all of "
    "a client's requests to one replica";

struct SessionLimits {
  // For each owner.
  int max_sessions = 1024;
  // A session that nobody has used for this long is closed. Zero: never.
  std::chrono::milliseconds idle_timeout = std::chrono::hours(24);
  // Runs after some have been closed for that.
  std::function<void()> tidy = [] {};
};

// What clients have opened, and may never close: sessions or eager contexts. Each has an owner, and
// does not exist for anyone else. Closing one cancels its `lifetime()`. Thread-safe.
template <typename T>
class Leases {
 public:
  explicit Leases(SessionLimits limits) : limits_(std::move(limits)) {}

  ~Leases() {
    {
      const std::lock_guard lock(mutex_);
      is_stopping_ = true;
    }
    changed_.notify_all();
    if (reaper_.joinable()) reaper_.join();
  }

  // A `timeout` above zero may shorten the usual one.
  absl::Status Add(std::string_view owner, std::string_view name, std::unique_ptr<T> item,
                   std::chrono::milliseconds timeout = {}) {
    const auto entry = std::make_shared<Entry>(std::move(item), kForEver);
    for (const std::chrono::milliseconds limit : {timeout, limits_.idle_timeout}) {
      if (limit.count() > 0) entry->timeout = std::min(entry->timeout, limit);
    }
    const std::lock_guard lock(mutex_);
    const auto is_own = [&](const auto& each) { return each.first.first == owner; };
    if (std::ranges::count_if(entries_, is_own) >= limits_.max_sessions)
      return ResourceExhausted(limits_.max_sessions,
                               " are open, which is --max_sessions; close some");
    if (!entries_.emplace(Key(owner, name), entry).second)
      return AlreadyExists("'", name, "' is open already");
    if (!reaper_.joinable()) reaper_ = std::thread([this] { Expire(); });
    if (entry->Expiry() < next_expiry_) changed_.notify_all();
    return absl::OkStatus();
  }

  // Null if there is none. It is not idle while the pointer is held.
  std::shared_ptr<T> Find(std::string_view owner, std::string_view name) const {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(Key(owner, name));
    if (found == entries_.end()) return nullptr;
    ++found->second->users;
    return {found->second->item.get(), [entry = found->second](T* /*item*/) {
              entry->last_use = Clock::now();
              --entry->users;
            }};
  }

  // Whether there was one.
  bool Close(std::string_view owner, std::string_view name) {
    return CloseIf(
        [wanted = Key(owner, name)](const Key& key, const Entry&) { return key == wanted; });
  }
  void CloseAll(std::string_view owner) {
    CloseIf([&](const Key& key, const Entry&) { return key.first == owner; });
  }

  size_t size() const {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

 private:
  using Clock = std::chrono::steady_clock;
  // The owner and the name.
  using Key = std::pair<std::string, std::string>;
  static constexpr std::chrono::years kForEver{100};

  struct Entry {
    Clock::time_point Expiry() const {
      return (users > 0 ? Clock::now() : last_use.load()) + timeout;
    }

    const std::unique_ptr<T> item;
    std::chrono::milliseconds timeout;
    std::atomic<int> users = 0;
    std::atomic<Clock::time_point> last_use = Clock::now();
  };

  bool CloseIf(absl::FunctionRef<bool(const Key&, const Entry&)> condition) {
    // They are destroyed after the lock is released.
    std::vector<std::shared_ptr<Entry>> closed;
    const std::lock_guard lock(mutex_);
    return std::erase_if(entries_, [&](const auto& each) {
             if (!condition(each.first, *each.second)) return false;
             closed.emplace_back(each.second)->item->lifetime().Cancel();
             return true;
           }) > 0;
  }

  void Expire() {
    std::unique_lock lock(mutex_);
    while (!is_stopping_) {
      next_expiry_ = Clock::now() + 2 * kForEver;
      for (const auto& [key, entry] : entries_)
        next_expiry_ = std::min(next_expiry_, entry->Expiry());
      changed_.wait_until(lock, next_expiry_);
      lock.unlock();
      if (CloseIf([now = Clock::now()](const Key&, const Entry& entry) {
            return entry.Expiry() <= now;
          }))
        limits_.tidy();
      lock.lock();
    }
  }

  const SessionLimits limits_;
  mutable std::mutex mutex_;
  std::map<Key, std::shared_ptr<Entry>> entries_;
  Clock::time_point next_expiry_;
  bool is_stopping_ = false;
  std::condition_variable changed_;
  // Started with the first entry.
  std::thread reaper_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_SESSION_LEASES_H_
