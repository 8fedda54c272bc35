#include "server/rpc/server.h"

#include "absl/strings/numbers.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/impl/server_callback_handlers.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "kernels/tensor/errors.h"
#include "server/rpc/event_engine.h"
#include "server/rpc/http_connection.h"
#include "server/rpc/listener.h"
#include "server/rpc/reactors.h"
#include "server/rpc/services.h"
#include "server/rpc/socket_endpoint.h"

namespace partita {
namespace {

using grpc::ByteBuffer;
using grpc::internal::RpcMethod;

// On one connection. More than a caller may have queued by default, so that those beyond are
// refused rather than held back.
constexpr int kMaxStreams = 4096;

grpc::internal::MethodHandler* NewHandler(const Route& route, bool is_stream) {
  if (is_stream) {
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
  RawService(partita::Service methods, Intake& intake, Forwarder* forwarder, bool is_for_peers)
      : methods_(std::move(methods)) {
    for (int index = 0; index < std::ssize(methods_); ++index) {
      const Method& method = methods_[index];
      const bool is_stream = method.is_stream && !is_for_peers;
      const auto type = is_stream ? RpcMethod::BIDI_STREAMING : RpcMethod::NORMAL_RPC;
      AddMethod(new grpc::internal::RpcServiceMethod(method.path.c_str(), type, nullptr));
      // The replica that forwards a request counts it under its own name.
      const std::string name = is_for_peers ? "forwarded" + method.path : method.path.substr(1);
      const Route route{.method = method,
                        .door = intake.DoorOf(name, method.access),
                        .forwarder = method.is_forwardable && !is_for_peers ? forwarder : nullptr,
                        .is_for_peers = is_for_peers};
      MarkMethodRawCallback(index, NewHandler(route, is_stream));
    }
  }

  std::string name() const { return NameOf(methods_); }

 private:
  const partita::Service methods_;
};

// One of gRPC's servers, which is given its connections.
class GrpcServer {
 public:
  absl::Status Bind(const std::vector<std::string>& addresses) {
    for (const std::string& address : addresses) {
      ASSIGN_OR_RETURN(listeners_.emplace_back(), Listener::Open(address));
    }
    return absl::OkStatus();
  }

  absl::Status Build(GrpcEntrance entrance, Intake& intake, Forwarder* forwarder) {
    tls_ = std::move(entrance.tls);
    grpc::ServerBuilder builder;
    builder.experimental().AddPassiveListener(grpc::InsecureServerCredentials(), door_);
    builder.SetMaxReceiveMessageSize(static_cast<int>(intake.limits().message_bytes));
    if (std::ranges::count(entrance.channel_arguments, GRPC_ARG_MAX_CONCURRENT_STREAMS,
                           &std::pair<std::string, std::string>::first) == 0)
      builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxStreams);
    // Nothing here reads what channelz records about each call.
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    for (const auto& [name, text] : entrance.channel_arguments) {
      int number = 0;
      if (!absl::SimpleAtoi(text, &number)) {
        builder.AddChannelArgument(name, text);
      } else if (name == GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH) {
        builder.SetMaxReceiveMessageSize(number);
      } else {
        builder.AddChannelArgument(name, number);
      }
    }
    if (!entrance.is_for_peers) AddReflection(entrance.services);
    for (partita::Service& methods : entrance.services) {
      services_.push_back(std::make_unique<RawService>(std::move(methods), intake, forwarder,
                                                       entrance.is_for_peers));
      builder.RegisterService(services_.back().get());
    }
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return absl::InternalError("gRPC did not start");
    for (const auto& service : services_) {
      const std::string name = service->name();
      server_->GetHealthCheckService()->SetServingStatus(name, true);
      // TensorFlow Serving's probes leave the package out.
      server_->GetHealthCheckService()->SetServingStatus(name.substr(name.rfind('.') + 1), true);
    }
    return absl::OkStatus();
  }

  void Accept(Intake& intake) {
    EventLoop& loop = *intake.loop();
    const auto sink = [this, &loop](std::shared_ptr<Socket> socket) {
      // A refused connection is closed, which is all that its client can be told.
      door_->AcceptConnectedEndpoint(MakeSocketEndpoint(std::move(socket), loop, Side::kServer))
          .IgnoreError();
    };
    for (const std::unique_ptr<Listener>& listener : listeners_) {
      listener->Start(
          loop.poller(),
          {.connections = intake.connections(), .tls = tls_, .protocol = "h2", .sink = sink});
    }
  }

  int port() const { return listeners_.front()->port(); }

  void ReportStopping() {
    if (server_ != nullptr) server_->GetHealthCheckService()->Shutdown();
  }

  void StopListening() {
    for (const std::unique_ptr<Listener>& listener : listeners_) listener->Stop();
  }

  // It cancels the calls, which end at their next step, and waits for them.
  void Stop() {
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now());
    door_.reset();
    server_.reset();
  }

 private:
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::shared_ptr<const Tls> tls_;
  std::vector<std::unique_ptr<RawService>> services_;
  std::unique_ptr<grpc::experimental::PassiveListener> door_;
  std::unique_ptr<grpc::Server> server_;
};

class WholeServer final : public RpcServer {
 public:
  WholeServer(Intake& intake, Forwarder* forwarder) : intake_(intake), forwarder_(forwarder) {}

  absl::Status Open(Options options) {
    for (const GrpcEntrance& entrance : options.grpc)
      RETURN_IF_ERROR(grpc_.emplace_back().Bind(entrance.addresses));
    if (options.http) {
      ASSIGN_OR_RETURN(http_listener_, Listener::Open(options.http->address));
      http_ = std::make_unique<HttpSite>(*std::move(options.http), intake_);
    }
    if (options.when_bound) {
      std::vector<int> ports;
      std::ranges::transform(grpc_, std::back_inserter(ports), &GrpcServer::port);
      RETURN_IF_ERROR(options.when_bound(ports));
    }
    RunGrpcOn(intake_.loop());
    grpc::EnableDefaultHealthCheckService(true);
    for (size_t i = 0; i < grpc_.size(); ++i)
      RETURN_IF_ERROR(grpc_[i].Build(std::move(options.grpc[i]), intake_, forwarder_));
    for (GrpcServer& server : grpc_) server.Accept(intake_);
    if (http_ == nullptr) return absl::OkStatus();
    http_listener_->Start(
        intake_.loop()->poller(),
        {.connections = intake_.connections(),
         .tls = http_->entrance.tls,
         .protocol = "http/1.1",
         .sink = [this](std::shared_ptr<Socket> socket) { ServeHttp(std::move(socket), *http_); }});
    return absl::OkStatus();
  }

  int port() const override { return grpc_.front().port(); }

  void ReportStopping() override {
    intake_.NoteStopping();
    for (GrpcServer& server : grpc_) server.ReportStopping();
  }

  void Stop(std::chrono::milliseconds grace) override {
    ReportStopping();
    intake_.calls().Drain(grace);
    if (http_ != nullptr) {
      http_listener_->Stop();
      http_->lifetime.Cancel();
    }
    for (GrpcServer& server : grpc_) server.StopListening();
    // Before gRPC stops, which would answer late calls with CANCELLED. Clients take the end of a
    // connection for UNAVAILABLE, and try again elsewhere.
    intake_.connections()->ShutDownAll();
    intake_.loop()->poller().ShutDownSockets();
    for (GrpcServer& server : grpc_) server.Stop();
    if (forwarder_ != nullptr) forwarder_->Close();
    // The last replies let go of their tensors here, while the allocator is still there.
    intake_.loop()->Stop();
  }

 private:
  Intake& intake_;
  Forwarder* const forwarder_;
  std::deque<GrpcServer> grpc_;
  std::unique_ptr<Listener> http_listener_;
  std::unique_ptr<HttpSite> http_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(Intake& intake, Options options) {
  auto server = std::make_unique<WholeServer>(intake, options.forwarder);
  absl::Status status = server->Open(std::move(options));
  if (status.ok()) return server;
  server->Stop(std::chrono::milliseconds(0));
  return status;
}

}  // namespace partita
