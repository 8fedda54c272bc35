// Takes gRPC's calls from their request's bytes to their reply's. The reactors delete themselves.

#ifndef PARTITA_SERVER_RPC_REACTORS_H_
#define PARTITA_SERVER_RPC_REACTORS_H_

#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/server_callback.h"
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

// It empties `request`.
grpc::ServerUnaryReactor* StartUnaryCall(const MethodBinding& binding,
                                         grpc::CallbackServerContext& context,
                                         grpc::ByteBuffer& request, grpc::ByteBuffer& reply);

grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* StartCallStream(
    const MethodBinding& binding, grpc::CallbackServerContext& context);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_REACTORS_H_
