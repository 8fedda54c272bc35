#ifndef PARTITA_SERVER_RPC_SERVER_H_
#define PARTITA_SERVER_RPC_SERVER_H_

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/net/http.h"
#include "server/net/tls.h"
#include "server/rpc/method.h"
#include "server/rpc/peers/forwarder.h"
#include "server/rpc/request_pipeline.h"

namespace partita {

// Services that are offered together on some addresses. Clients also get reflection and health
// checks there.
struct GrpcPortOptions {
  // Each is HOST:PORT or unix:PATH.
  std::vector<std::string> addresses;
  std::vector<Service> services;
  // Null for a port without TLS.
  std::shared_ptr<const Tls> tls;
  std::vector<std::pair<std::string, std::string>> channel_arguments;
  // Whether the port takes the requests that other replicas forward. Each request of a stream then
  // arrives as a unary call.
  bool is_for_peers = false;
};

// An HTTP port, and the functions that answer its requests.
struct HttpPortOptions {
  std::string address;
  // Null for a port without TLS.
  std::shared_ptr<const Tls> tls;
  HttpHandler handle;
  // Answers a GET of a path that needs no token and never queues, such as a health check. It
  // returns nullopt for other paths, and must not block.
  std::function<std::optional<HttpResponse>(std::string_view path)> probe;
  // Makes the reply for any request that fails, in the handler or before it.
  std::function<HttpResponse(const absl::Status&)> report_failure;
  // The one page that accepts a token as the password of Basic authentication.
  std::optional<std::string> browser_path;
  // The deadline of each request. Zero means none.
  std::chrono::milliseconds timeout{0};
  // See HttpConnection::Group for these two.
  uint64_t max_body_bytes = 0;
  bool allows_any_origin = false;
};

// Serves gRPC and HTTP from one set of threads. A process can have one.
class RpcServer {
 public:
  struct Options {
    std::vector<GrpcPortOptions> grpc;
    std::optional<HttpPortOptions> http;
    // Null for a lone daemon.
    Forwarder* forwarder = nullptr;
    // Receives the first port number of each entry in `grpc`, before any connection is accepted.
    std::function<absl::Status(std::span<const int>)> when_bound;
  };

  // The server runs on the pipeline's event loop. It stops that loop when it stops, or if it fails
  // to start.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(RequestPipeline& pipeline,
                                                          Options options);

  virtual ~RpcServer() = default;

  // Returns the first port number of the first entry in Options::grpc.
  virtual int port() const = 0;

  // Refuses new connections, asks the clients to leave, and answers what they still send. After
  // `grace` it cancels what is left. It returns when all calls have ended. Call it once.
  virtual void Stop(std::chrono::milliseconds grace) = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_SERVER_H_
