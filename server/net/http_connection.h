// HTTP/1.1 on the event loop.

#ifndef PARTITA_SERVER_NET_HTTP_CONNECTION_H_
#define PARTITA_SERVER_NET_HTTP_CONNECTION_H_

#include <atomic>

#include "server/net/drain.h"
#include "server/net/http.h"
#include "server/net/socket.h"
#include "server/rpc/request_pipeline.h"

namespace partita {

// What the connections of one port share. It outlives the loop's tasks.
struct HttpSite {
  HttpSite(HttpPortOptions how, RequestPipeline& requests, Drain& clients)
      : entrance(std::move(how)),
        pipeline(requests),
        drain(clients),
        reading(requests.GuardOf("HTTP GET",
                                 {.role = Role::kCall, .is_allowed_when_out_of_memory = true})),
        posting(requests.GuardOf("HTTP POST", {.role = Role::kCall})) {}

  const HttpPortOptions entrance;
  RequestPipeline& pipeline;
  Drain& drain;
  // The second is for every method but GET and HEAD.
  RequestPipeline::MethodGuard& reading;
  RequestPipeline::MethodGuard& posting;
  // The parent of every call's cancellation.
  Cancellation lifetime;
  // When some connection last began to wait for a request, or got one. A pool turns to its idle
  // connections as its busy ones are closed, so none counts as quiet until all are.
  std::atomic<Drain::Clock::time_point> last_use;
};

// Answers the socket's requests in turn, until its client leaves or falls silent.
void ServeHttp(std::shared_ptr<Socket> socket, HttpSite& site);

}  // namespace partita

#endif  // PARTITA_SERVER_NET_HTTP_CONNECTION_H_
