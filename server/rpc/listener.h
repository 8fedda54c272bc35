#ifndef PARTITA_SERVER_RPC_LISTENER_H_
#define PARTITA_SERVER_RPC_LISTENER_H_

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/descriptor.h"
#include "server/rpc/guard/connections.h"
#include "server/rpc/poller.h"

namespace partita {

// Sets the options that every TCP connection of the daemon has.
void TuneConnection(const Descriptor& connection);

// Accepts connections on every address of a host, or on a Unix socket. It must outlive the poller's
// tasks.
class Listener {
 public:
  struct Reception {
    std::shared_ptr<Connections> connections;
    // Null for none. `protocol` is as for Tls::Accept.
    std::shared_ptr<const Tls> tls;
    const char* protocol = "";
    // Gets each connection, after its handshake.
    std::function<void(std::shared_ptr<Socket>)> sink;
  };

  // Whether the host is known, and only this machine can reach it.
  static bool IsLoopback(const std::string& host);

  // `address` is HOST:PORT or unix:PATH. Port 0 picks a free one.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(const std::string& address);

  int port() const { return port_; }

  void Start(Poller& poller, Reception reception);
  // The sink is not called after this returns.
  void Stop();

 private:
  Listener() = default;

  absl::Status Bind(const std::string& host);
  absl::Status BindPath(const std::string& path);
  void Accept(Poller& poller, int socket);
  void Welcome(Poller& poller, const std::shared_ptr<Socket>& socket);
  void Shake(Poller& poller, const std::shared_ptr<Socket>& socket, Poller::TimerId deadline);
  void Deliver(std::shared_ptr<Socket> socket);

  std::vector<Descriptor> sockets_;
  int port_ = 0;
  Reception reception_;
  SparingLog log_;
  // Held while the sink runs.
  std::mutex mutex_;
  std::atomic<bool> is_stopped_ = false;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_LISTENER_H_
