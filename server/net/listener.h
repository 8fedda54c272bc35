#ifndef PARTITA_SERVER_NET_LISTENER_H_
#define PARTITA_SERVER_NET_LISTENER_H_

#include <functional>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/io/descriptor.h"
#include "server/net/connections.h"
#include "server/net/drain.h"
#include "server/net/poller.h"

namespace partita {

// Accepts connections on every address of a host, or on a Unix socket. It must outlive the poller's
// tasks.
class Listener {
 public:
  struct AcceptOptions {
    std::shared_ptr<Connections> connections;
    // Null for a port without TLS. See Tls::Accept for `protocol`.
    std::shared_ptr<const Tls> tls;
    const char* protocol = "";
    // A connection is a member of this drain during its TLS handshake.
    Drain* drain = nullptr;
    // Receives each connection, after its handshake.
    std::function<void(std::shared_ptr<Socket>)> on_connection;
  };

  // `address` is HOST:PORT or unix:PATH. Port 0 picks a free one. Clients are refused until
  // Start, so that none waits here while another daemon could answer.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(const std::string& address);

  int port() const { return port_; }

  absl::Status Start(Poller& poller, AcceptOptions options);
  // Refuses new clients, while those that have begun to connect still get through.
  void Refuse();
  // Takes the connections that wait to be accepted, and frees the address.
  void StopAccepting();
  // `on_connection` is not called after this returns.
  void Stop();

 private:
  class Handshake;

  explicit Listener(std::string address) : address_(std::move(address)) {}

  absl::Status Bind(const std::string& host);
  absl::Status BindPath(const std::string& path);
  absl::Status Listen();
  void Accept(int socket);
  void AcceptBacklog(int socket);
  void SetUpConnection(Descriptor connection, std::string host);
  void ContinueHandshake(const std::shared_ptr<Handshake>& handshake);
  void HandOver(std::shared_ptr<Socket> socket);

  const std::string address_;
  std::vector<Descriptor> sockets_;
  int port_ = 0;
  Poller* poller_ = nullptr;
  AcceptOptions options_;
  RateLimitedLog log_;
  // Held in shared mode from accepting a connection until it has joined the drain.
  std::shared_mutex accept_mutex_;
  bool is_accepting_ = false;
  // Held while `on_connection` runs.
  std::mutex mutex_;
  bool is_stopped_ = false;
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_LISTENER_H_
