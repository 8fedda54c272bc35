// HTTP/1.1 on the event loop.

#ifndef PARTITA_SERVER_RPC_HTTP_CONNECTION_H_
#define PARTITA_SERVER_RPC_HTTP_CONNECTION_H_

#include "formats/descriptor.h"
#include "server/rpc/call_count.h"
#include "server/rpc/event_loop.h"
#include "server/rpc/http.h"

namespace partita {

// What the connections of one port share. It outlives the loop's tasks.
struct HttpSite {
  HttpSite(HttpEntrance how, EventLoop& event_loop, CallCount& count)
      : entrance(std::move(how)), loop(event_loop), calls(count) {}

  const HttpEntrance entrance;
  EventLoop& loop;
  CallCount& calls;
  // The parent of every call's cancellation.
  Cancellation lifetime;
};

// Answers the socket's requests in turn, until its client leaves or falls silent.
void ServeHttp(Descriptor socket, HttpSite& site);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_HTTP_CONNECTION_H_
