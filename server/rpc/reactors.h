// Starts the reactors of gRPC's callback API, which take a call through the request pipeline. A
// reactor deletes itself when its call is done.

#ifndef PARTITA_SERVER_RPC_REACTORS_H_
#define PARTITA_SERVER_RPC_REACTORS_H_

#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/server_callback.h"
#include "server/rpc/method_binding.h"

namespace partita {

// The call empties `request`.
grpc::ServerUnaryReactor* StartUnaryCall(const MethodBinding& binding,
                                         grpc::CallbackServerContext& context,
                                         grpc::ByteBuffer& request, grpc::ByteBuffer& reply);

grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* StartCallStream(
    const MethodBinding& binding, grpc::CallbackServerContext& context);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_REACTORS_H_
