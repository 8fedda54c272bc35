// Registers methods through the handlers that gRPC's generated code uses.

#include "grpcpp/impl/rpc_service_method.h"
#include "grpcpp/impl/server_callback_handlers.h"
#include "grpcpp/impl/service_type.h"
#include "server/rpc/grpc_internal/shim.h"

namespace partita {

using grpc::internal::RpcMethod;

class RawService::Methods final : public grpc::Service {
 public:
  // Takes ownership of `handler`.
  void Add(const char* path, RpcMethod::RpcType type, grpc::internal::MethodHandler* handler) {
    AddMethod(new grpc::internal::RpcServiceMethod(path, type, nullptr));
    MarkMethodRawCallback(count_++, handler);
  }

 private:
  int count_ = 0;
};

RawService::RawService() : methods_(std::make_unique<Methods>()) {}
RawService::~RawService() = default;

void RawService::AddUnary(
    const char* path,
    std::function<grpc::ServerUnaryReactor*(Context*, const Bytes*, Bytes*)> start) {
  methods_->Add(path, RpcMethod::NORMAL_RPC,
                new grpc::internal::CallbackUnaryHandler<Bytes, Bytes>(std::move(start)));
}

void RawService::AddServerStream(
    const char* path,
    std::function<grpc::ServerWriteReactor<Bytes>*(Context*, const Bytes*)> start) {
  methods_->Add(path, RpcMethod::SERVER_STREAMING,
                new grpc::internal::CallbackServerStreamingHandler<Bytes, Bytes>(std::move(start)));
}

void RawService::AddBidiStream(
    const char* path, std::function<grpc::ServerBidiReactor<Bytes, Bytes>*(Context*)> start) {
  methods_->Add(path, RpcMethod::BIDI_STREAMING,
                new grpc::internal::CallbackBidiHandler<Bytes, Bytes>(std::move(start)));
}

void RawService::RegisterWith(grpc::ServerBuilder& builder) {
  builder.RegisterService(methods_.get());
}

}  // namespace partita
