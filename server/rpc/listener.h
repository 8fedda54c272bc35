#ifndef PARTITA_SERVER_RPC_LISTENER_H_
#define PARTITA_SERVER_RPC_LISTENER_H_

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/descriptor.h"
#include "server/rpc/poller.h"

namespace partita {

// Accepts connections on every address of a host, or on a Unix socket. It must outlive the poller's
// tasks.
class Listener {
 public:
  // Gets a non-blocking socket.
  using Sink = std::function<void(Descriptor)>;

  // `address` is HOST:PORT or unix:PATH. Port 0 picks a free one.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(const std::string& address);

  int port() const { return port_; }

  void Start(Poller& poller, Sink sink);
  // The sink is not called after this returns.
  void Stop();

 private:
  Listener() = default;

  absl::Status Bind(const std::string& host);
  absl::Status BindPath(const std::string& path);
  void Accept(Poller& poller, int socket);

  std::vector<Descriptor> sockets_;
  int port_ = 0;
  std::mutex mutex_;
  Sink sink_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_LISTENER_H_
