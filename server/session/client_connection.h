#ifndef PARTITA_SERVER_SESSION_CLIENT_CONNECTION_H_
#define PARTITA_SERVER_SESSION_CLIENT_CONNECTION_H_

#include <cstdint>
#include <functional>
#include <utility>

#include "server/runtime/one_shot_event.h"

namespace partita {

// A client's network connection, as the sessions and eager contexts that it opens see it. It tells
// them when the connection closes, and may outlive the socket. Thread-safe.
class ClientConnection {
 public:
  // `id` must be nonzero, and unique within the process.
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
