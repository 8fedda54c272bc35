#ifndef PARTITA_SERVER_SESSION_CLIENT_CONNECTION_H_
#define PARTITA_SERVER_SESSION_CLIENT_CONNECTION_H_

#include <cstdint>
#include <functional>
#include <utility>

#include "server/runtime/one_shot_event.h"

namespace partita {

// Tells what a client has opened when its connection closes. It may outlive that. Thread-safe.
class ClientConnection {
 public:
  // No other connection of the process has had that id, which is not zero.
  explicit ClientConnection(uint64_t id) : id_(id) {}

  uint64_t id() const { return id_; }

  // Calls back at once if it is closed already. The callback must not block.
  void WhenClosed(std::function<void()> callback) { closed_.Subscribe(std::move(callback)); }
  void NoteClosed() { closed_.Fire(); }

 private:
  const uint64_t id_;
  OneShotEvent closed_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_SESSION_CLIENT_CONNECTION_H_
