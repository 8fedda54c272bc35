#ifndef PARTITA_SERVER_RPC_GRPC_PORT_H_
#define PARTITA_SERVER_RPC_GRPC_PORT_H_

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "grpcpp/server.h"
#include "server/net/listener.h"
#include "server/rpc/grpc_internal/shim.h"
#include "server/rpc/server.h"

namespace partita {

// One grpc::Server, with the listeners that accept its connections. Call Bind, Build and Accept in
// that order. It must outlive the event loop's tasks.
class GrpcPort {
 public:
  GrpcPort(GrpcPortOptions options, RequestPipeline& pipeline, Drain& drain)
      : options_(std::move(options)), pipeline_(pipeline), drain_(drain) {}

  // Reserves the addresses. Clients are refused until Accept.
  absl::Status Bind();
  const std::vector<std::unique_ptr<Listener>>& listeners() const { return listeners_; }
  // Returns the port number of the first address.
  int port() const { return listeners_.front()->port(); }

  // `forwarder` is null for a lone daemon.
  absl::Status Build(Forwarder* forwarder);
  absl::Status Accept();

  // Cancels the calls, which end at their next step, and waits for them.
  void Stop();

 private:
  std::unique_ptr<RawService> MakeService(const Service& methods, Forwarder* forwarder) const;

  // gRPC's services point into these options' methods.
  GrpcPortOptions options_;
  RequestPipeline& pipeline_;
  Drain& drain_;
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::vector<std::unique_ptr<RawService>> services_;
  SocketAcceptor acceptor_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_GRPC_PORT_H_
