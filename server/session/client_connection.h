#ifndef PARTITA_SERVER_SESSION_CLIENT_CONNECTION_H_
#define PARTITA_SERVER_SESSION_CLIENT_CONNECTION_H_

#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace partita {

// Tells what a client has opened when its connection closes. It may outlive that. Thread-safe.
class ClientConnection {
 public:
  // No other connection of the process has had that id, which is not zero.
  explicit ClientConnection(uint64_t id) : id_(id) {}

  uint64_t id() const { return id_; }

  // Calls back at once if it is closed already. The callback must not block.
  void WhenClosed(std::function<void()> callback) {
    std::unique_lock lock(mutex_);
    if (!is_closed_) return callbacks_.push_back(std::move(callback));
    lock.unlock();
    callback();
  }

  void NoteClosed() {
    std::unique_lock lock(mutex_);
    is_closed_ = true;
    const std::vector<std::function<void()>> callbacks = std::exchange(callbacks_, {});
    lock.unlock();
    for (const std::function<void()>& callback : callbacks) callback();
  }

 private:
  const uint64_t id_;
  std::mutex mutex_;
  bool is_closed_ = false;
  std::vector<std::function<void()>> callbacks_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_SESSION_CLIENT_CONNECTION_H_
