// Reads the headers of a gRPC call, and makes its final status.

#ifndef PARTITA_SERVER_RPC_CALL_METADATA_H_
#define PARTITA_SERVER_RPC_CALL_METADATA_H_

#include "absl/status/status.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/status.h"
#include "server/rpc/method_binding.h"

namespace partita {

// Sets the Rpc's peer, connection and deadline.
void ReadClientInfo(const RequestPipeline& pipeline, const grpc::CallbackServerContext& context,
                    Rpc& rpc);

// Passes the call's token to its method's guard. The token and the client's address of a forwarded
// call are those of the original client.
absl::Status AuthenticateCall(const MethodBinding& binding,
                              const grpc::CallbackServerContext& context, Rpc& rpc);

// Shortens the message to what fits in a trailer.
grpc::Status ToGrpcStatus(const absl::Status& status);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_CALL_METADATA_H_
