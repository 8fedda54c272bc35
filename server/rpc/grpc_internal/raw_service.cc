// Registers methods with the handlers that gRPC's generated code uses.

#include "grpcpp/impl/rpc_service_method.h"
#include "grpcpp/impl/server_callback_handlers.h"
#include "server/rpc/grpc_internal/shim.h"

namespace partita {

using grpc::internal::RpcMethod;
using grpc::internal::RpcServiceMethod;

void RawService::AddUnary(
    const char* path,
    std::function<grpc::ServerUnaryReactor*(Context*, const Bytes*, Bytes*)> start) {
  AddMethod(new RpcServiceMethod(path, RpcMethod::NORMAL_RPC, nullptr));
  MarkMethodRawCallback(method_count_++,
                        new grpc::internal::CallbackUnaryHandler<Bytes, Bytes>(std::move(start)));
}

void RawService::AddServerStream(
    const char* path,
    std::function<grpc::ServerWriteReactor<Bytes>*(Context*, const Bytes*)> start) {
  AddMethod(new RpcServiceMethod(path, RpcMethod::SERVER_STREAMING, nullptr));
  MarkMethodRawCallback(
      method_count_++,
      new grpc::internal::CallbackServerStreamingHandler<Bytes, Bytes>(std::move(start)));
}

void RawService::AddBidiStream(
    const char* path, std::function<grpc::ServerBidiReactor<Bytes, Bytes>*(Context*)> start) {
  AddMethod(new RpcServiceMethod(path, RpcMethod::BIDI_STREAMING, nullptr));
  MarkMethodRawCallback(method_count_++,
                        new grpc::internal::CallbackBidiHandler<Bytes, Bytes>(std::move(start)));
}

}  // namespace partita
