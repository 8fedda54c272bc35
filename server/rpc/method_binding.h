#ifndef PARTITA_SERVER_RPC_METHOD_BINDING_H_
#define PARTITA_SERVER_RPC_METHOD_BINDING_H_

#include "server/net/drain.h"
#include "server/rpc/method.h"
#include "server/rpc/peers/forwarder.h"
#include "server/rpc/request_pipeline.h"

namespace partita {

// What the calls of one method share.
struct MethodBinding {
  const Method& method;
  RequestPipeline::MethodGuard& guard;
  // Streams join it.
  Drain& drain;
  // Null unless its requests may be sent on to other replicas.
  Forwarder* forwarder = nullptr;
  // Whether they come from other replicas.
  bool is_for_peers = false;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_METHOD_BINDING_H_
