#ifndef PARTITA_SERVER_RUNTIME_ONE_SHOT_EVENT_H_
#define PARTITA_SERVER_RUNTIME_ONE_SHOT_EVENT_H_

#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace partita {

// An event that happens once, and the callbacks that wait for it. Callbacks run with no lock held.
// Thread-safe.
class OneShotEvent {
 public:
  // Runs the callback at once if the event has fired, and otherwise on the thread that fires it.
  void Subscribe(std::function<void()> callback) {
    std::unique_lock lock(mutex_);
    if (!has_fired_) return callbacks_.push_back(std::move(callback));
    lock.unlock();
    callback();
  }

  void Fire() {
    std::unique_lock lock(mutex_);
    has_fired_ = true;
    const std::vector<std::function<void()>> callbacks = std::exchange(callbacks_, {});
    lock.unlock();
    for (const std::function<void()>& callback : callbacks) callback();
  }

 private:
  std::mutex mutex_;
  bool has_fired_ = false;
  std::vector<std::function<void()>> callbacks_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_ONE_SHOT_EVENT_H_
