#include "server/rpc/server.h"

#include <limits>

#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/impl/server_callback_handlers.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "kernels/tensor/errors.h"
#include "server/device/machine.h"
#include "server/rpc/event_engine.h"
#include "server/rpc/listener.h"
#include "server/rpc/reactors.h"
#include "server/rpc/socket_endpoint.h"

namespace partita {
namespace {

using grpc::ByteBuffer;
using grpc::internal::RpcMethod;

constexpr int kMaxRunningCalls = 512;
// How long connections have to take their last bytes once their calls are cancelled.
constexpr std::chrono::seconds kFarewell(1);

grpc::internal::MethodHandler* NewHandler(const Route& route) {
  if (route.method.is_stream()) {
    return new grpc::internal::CallbackBidiHandler<ByteBuffer, ByteBuffer>(
        [route](grpc::CallbackServerContext* context) { return StartCallStream(route, *context); });
  }
  return new grpc::internal::CallbackUnaryHandler<ByteBuffer, ByteBuffer>(
      [route](grpc::CallbackServerContext* context, const ByteBuffer* request, ByteBuffer* reply) {
        // gRPC does not look at the request again, and its memory can go before the call runs.
        return StartUnaryCall(route, *context, const_cast<ByteBuffer&>(*request), *reply);
      });
}

// Registers the methods as generated code would, but takes them as bytes. So
// the adapters do not pay for gRPC's headers, and a malformed request gets our error.
class RawService final : public grpc::Service {
 public:
  RawService(partita::Service methods, EventLoop& loop, CallCount& calls)
      : methods_(std::move(methods)) {
    for (int index = 0; index < std::ssize(methods_); ++index) {
      const Method& method = methods_[index];
      const auto type = method.is_stream() ? RpcMethod::BIDI_STREAMING : RpcMethod::NORMAL_RPC;
      AddMethod(new grpc::internal::RpcServiceMethod(method.path.c_str(), type, nullptr));
      MarkMethodRawCallback(index, NewHandler({.method = method, .loop = loop, .calls = calls}));
    }
  }

  std::string name() const {
    const std::string& path = methods_.front().path;
    return path.substr(1, path.rfind('/') - 1);
  }

 private:
  const partita::Service methods_;
};

class GrpcServer final : public RpcServer {
 public:
  absl::Status Open(const std::string& address, std::vector<partita::Service> services,
                    std::function<void()> tidy) {
    ASSIGN_OR_RETURN(listener_, Listener::Open(address));
    ASSIGN_OR_RETURN(std::unique_ptr<Poller> poller, Poller::Create());
    loop_ = std::make_shared<EventLoop>(
        std::move(poller), CallQueue(ReadMachineLimits().cpus, kMaxRunningCalls), std::move(tidy));
    RunGrpcOn(loop_);

    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.experimental().AddPassiveListener(grpc::InsecureServerCredentials(), entrance_);
    builder.SetMaxReceiveMessageSize(std::numeric_limits<int32_t>::max());
    // Reflection has a thread of its own, which would wake every ten seconds.
    builder.SetSyncServerOption(grpc::ServerBuilder::CQ_TIMEOUT_MSEC,
                                std::numeric_limits<int>::max());
    // Nothing here reads what channelz records about each call.
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    for (partita::Service& methods : services) {
      services_.push_back(std::make_unique<RawService>(std::move(methods), *loop_, calls_));
      builder.RegisterService(services_.back().get());
    }
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) {
      loop_->Stop();
      return absl::InternalError("gRPC did not start");
    }
    for (const auto& service : services_)
      server_->GetHealthCheckService()->SetServingStatus(service->name(), true);
    listener_->Start(loop_->poller(), [this](Descriptor socket) {
      // A refused connection is closed, which is all that its client can be told.
      entrance_->AcceptConnectedEndpoint(MakeSocketEndpoint(std::move(socket), *loop_))
          .IgnoreError();
    });
    return absl::OkStatus();
  }

  int port() const override { return listener_->port(); }

  void Stop(std::chrono::milliseconds grace) override {
    server_->GetHealthCheckService()->Shutdown();
    calls_.Drain(grace);
    listener_->Stop();
    // gRPC closes a connection only between writes, and a client need not read.
    Poller& poller = loop_->poller();
    poller.After(kFarewell, [&poller] { poller.ShutDownSockets(); });
    // It cancels the calls, which end at their next step, and waits for them.
    server_->Shutdown(std::chrono::system_clock::now());
    entrance_.reset();
    server_.reset();
    // The last replies let go of their tensors here, while the allocator is still there.
    loop_->Stop();
  }

 private:
  std::unique_ptr<Listener> listener_;
  std::shared_ptr<EventLoop> loop_;
  CallCount calls_;
  std::vector<std::unique_ptr<RawService>> services_;
  std::unique_ptr<grpc::experimental::PassiveListener> entrance_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const std::string& address,
                                                            std::vector<Service> services,
                                                            std::function<void()> tidy) {
  auto server = std::make_unique<GrpcServer>();
  RETURN_IF_ERROR(server->Open(address, std::move(services), std::move(tidy)));
  return server;
}

}  // namespace partita
