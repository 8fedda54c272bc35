#ifndef PARTITA_SERVER_RPC_HTTP_PORT_H_
#define PARTITA_SERVER_RPC_HTTP_PORT_H_

#include <memory>

#include "absl/status/status.h"
#include "server/net/http_connection.h"
#include "server/net/listener.h"
#include "server/rpc/request_pipeline.h"
#include "server/rpc/server.h"

namespace partita {

// Takes the requests of one HTTP port through the request pipeline to their handler. It must
// outlive the event loop's tasks.
class HttpPort {
 public:
  HttpPort(HttpPortOptions options, RequestPipeline& pipeline, Drain& drain);

  // Reserves the address. Clients are refused until Accept.
  absl::Status Bind();
  Listener& listener() const { return *listener_; }
  absl::Status Accept();

  // Cancels the calls in progress, and all later ones.
  void CancelCalls() { lifetime_.Cancel(); }

 private:
  class GuardedConnection;

  const HttpPortOptions options_;
  RequestPipeline& pipeline_;
  HttpConnection::Group group_;
  // The first guard is for GET and HEAD, and the second for every other method.
  RequestPipeline::MethodGuard& get_guard_;
  RequestPipeline::MethodGuard& post_guard_;
  // The parent of every call's cancellation.
  Cancellation lifetime_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_HTTP_PORT_H_
