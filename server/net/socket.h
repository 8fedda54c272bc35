#ifndef PARTITA_SERVER_NET_SOCKET_H_
#define PARTITA_SERVER_NET_SOCKET_H_

#include <sys/uio.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "formats/io/descriptor.h"
#include "server/net/tls.h"
#include "server/session/client_connection.h"

namespace partita {

// Declared in server/net/connections.h.
class Connections;

// A non-blocking connection, with or without TLS. One thread may read while another writes.
class Socket {
 public:
  // The size of a TLS record, which is the most that TLS reads or writes at once.
  static constexpr size_t kRecordBytes = 16 << 10;
  // About the most that one task should read or write, so that it does not hold up the others.
  static constexpr size_t kMaxBytesPerTask = 4 << 20;
  enum class Handshake : uint8_t { kDone, kMustRead, kMustWrite };

  Socket(Descriptor descriptor, std::string host, std::shared_ptr<Connections> connections);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  int descriptor() const { return descriptor_.get(); }
  // The client's address, without its port.
  const std::string& host() const { return host_; }
  const std::shared_ptr<ClientConnection>& client() const { return client_; }

  // Call this before any other use of the socket.
  void UseTls(Tls::Connection tls) { tls_ = std::move(tls); }
  absl::StatusOr<Handshake> ContinueHandshake();

  // Returns how many bytes can be read now. TLS buffers a record where epoll cannot see it. So a
  // reader that takes fewer bytes than this, or than a record, must take the rest before it waits
  // for the descriptor.
  size_t Available();
  // Whether the kernel has bytes that Receive has not taken.
  bool HasUnread() const;
  // How many of the bytes that Send has taken still wait for the client to make room.
  size_t Unsent() const;
  // Whether Send would take a few bytes whole.
  bool HasRoom() const;
  // Whether the peer has closed the connection, or its own half of it.
  bool HasHungUp() const;
  // Both return zero if they would block. Send must then be retried with the same bytes.
  absl::StatusOr<size_t> Receive(std::span<char> bytes);
  absl::StatusOr<size_t> Send(std::span<iovec> pieces);

  // Makes pending and later reads and writes fail.
  void ShutDown();

  // These count the received bytes that stay in memory. Over the limit, Connections evicts some
  // connection.
  void Hold(size_t bytes);
  void Release(size_t bytes);

 private:
  friend class Connections;

  // Interprets the result of an OpenSSL call that has just returned.
  absl::StatusOr<size_t> TlsOutcome(int result);

  const Descriptor descriptor_;
  const std::string host_;
  const std::shared_ptr<Connections> connections_;
  const std::shared_ptr<ClientConnection> client_;
  std::mutex tls_mutex_;
  Tls::Connection tls_{nullptr, nullptr};

  std::atomic<size_t> held_ = 0;
  std::atomic<bool> is_shut_down_ = false;
  std::atomic<std::chrono::steady_clock::time_point> last_read_ = std::chrono::steady_clock::now();
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_SOCKET_H_
