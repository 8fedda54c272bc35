#ifndef PARTITA_SERVER_NET_CONNECTIONS_H_
#define PARTITA_SERVER_NET_CONNECTIONS_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/log/log.h"
#include "server/net/socket.h"

namespace partita {

// Tracks all open connections, and limits their number and the bytes of requests that they hold.
// Over a limit, the client that uses the most loses a connection, rather than the next client to
// arrive. Thread-safe.
class Connections : public std::enable_shared_from_this<Connections> {
 public:
  struct Limits {
    size_t connections = 0;
    size_t bytes = 0;
  };
  struct Counts {
    size_t open = 0;
    size_t held_bytes = 0;
    int64_t evicted = 0;
  };

  explicit Connections(Limits limits) : limits_(limits) {}

  std::shared_ptr<Socket> Adopt(Descriptor descriptor, std::string host);
  // Never returns null. For a connection that is gone, the result is already closed.
  std::shared_ptr<ClientConnection> Find(uint64_t id) const;
  Counts counts() const;
  void ShutDownAll();

 private:
  friend class Socket;

  void Hold(size_t bytes);
  void Release(size_t bytes) { held_ -= bytes; }
  void Forget(Socket& socket);

  // These require `mutex_`.
  void MakeRoomForConnection();
  void Evict(Socket& socket, std::string_view reason);

  const Limits limits_;
  std::atomic<size_t> held_ = 0;
  mutable std::mutex mutex_;
  // The sockets that have not been evicted, by their connection's id.
  absl::flat_hash_map<uint64_t, Socket*> sockets_;
  int64_t evicted_ = 0;
  RateLimitedLog log_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_CONNECTIONS_H_
