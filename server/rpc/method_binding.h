#ifndef PARTITA_SERVER_RPC_METHOD_BINDING_H_
#define PARTITA_SERVER_RPC_METHOD_BINDING_H_

#include "server/net/drain.h"
#include "server/rpc/method.h"
#include "server/rpc/peers/forwarder.h"
#include "server/rpc/request_pipeline.h"

namespace partita {

// A method as it is offered on one port, with what its calls share.
struct MethodBinding {
  const Method& method;
  RequestPipeline::MethodGuard& guard;
  // Each stream joins this drain.
  Drain& drain;
  // Null unless the method's requests may be forwarded to other replicas.
  Forwarder* forwarder = nullptr;
  // Whether this is the port on which other replicas' forwarded requests arrive.
  bool is_for_peers = false;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_METHOD_BINDING_H_
