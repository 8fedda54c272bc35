// echo
//
// The least that a gRPC server can do: /bench.Echo/Echo returns its request's bytes unparsed,
// from one thread on one completion queue. It prints its port, and serves until it is killed.

#include <iostream>
#include <memory>

#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/async_unary_call.h"

namespace {

// More than there are callers, so that no request waits for a call to be set up.
constexpr int kReadyCalls = 64;

class EchoService final : public grpc::Service {
 public:
  EchoService() {
    AddMethod(new grpc::internal::RpcServiceMethod("/bench.Echo/Echo",
                                                   grpc::internal::RpcMethod::NORMAL_RPC, nullptr));
    MarkMethodRaw(0);
  }

  using grpc::Service::RequestAsyncUnary;
};

struct Call {
  grpc::ServerContext context;
  grpc::ByteBuffer request;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder{&context};
  bool has_replied = false;
};

}  // namespace

int main() {
  EchoService service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&service);
  const std::unique_ptr<grpc::ServerCompletionQueue> queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return 1;

  // The queue owns a call while it waits.
  const auto listen = [&] {
    auto* call = new Call;
    service.RequestAsyncUnary(0, &call->context, &call->request, &call->responder, queue.get(),
                              queue.get(), call);
  };
  for (int i = 0; i < kReadyCalls; ++i) listen();
  std::cout << port << '\n' << std::flush;

  void* tag = nullptr;
  bool ok = false;
  while (queue->Next(&tag, &ok)) {
    auto* call = static_cast<Call*>(tag);
    if (ok && !call->has_replied) {
      call->has_replied = true;
      call->responder.Finish(call->request, grpc::Status::OK, call);
    } else {
      delete call;
      listen();
    }
  }
  return 0;
}
