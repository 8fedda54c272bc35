#ifndef PARTITA_SERVER_RPC_SERVER_H_
#define PARTITA_SERVER_RPC_SERVER_H_

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/rpc/method.h"

namespace partita {

// Serves the services on one port, with reflection and health checks. A process can have one.
class RpcServer {
 public:
  // `address` is HOST:PORT. Port 0 picks a free one. `tidy` runs soon after any call has ended,
  // but at most twice a second.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(
      const std::string& address, std::vector<Service> services,
      std::function<void()> tidy = [] {});

  virtual ~RpcServer() = default;

  virtual int port() const = 0;

  // Reports NOT_SERVING and refuses new calls, gives those in flight `grace` to
  // finish, cancels the rest, and returns when all have ended. Call it once.
  virtual void Stop(std::chrono::milliseconds grace) = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_SERVER_H_
