#include "server/rpc/server.h"

#include <limits>

#include "absl/strings/numbers.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/impl/server_callback_handlers.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "kernels/tensor/errors.h"
#include "server/device/machine.h"
#include "server/rpc/event_engine.h"
#include "server/rpc/http_connection.h"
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

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const std::optional<TlsKeys>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      tls->verifies_clients ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                            : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  options.pem_root_certs = tls->client_authorities;
  options.pem_key_cert_pairs.push_back({.private_key = tls->key, .cert_chain = tls->certificates});
  return grpc::SslServerCredentials(options);
}

// One of gRPC's servers, which is given its connections.
class GrpcServer {
 public:
  absl::Status Bind(const std::vector<std::string>& addresses) {
    for (const std::string& address : addresses) {
      ASSIGN_OR_RETURN(listeners_.emplace_back(), Listener::Open(address));
    }
    return absl::OkStatus();
  }

  absl::Status Build(GrpcEntrance entrance, EventLoop& loop, CallCount& calls) {
    grpc::ServerBuilder builder;
    builder.experimental().AddPassiveListener(CredentialsOf(entrance.tls), door_);
    builder.SetMaxReceiveMessageSize(std::numeric_limits<int32_t>::max());
    // Reflection has a thread of its own, which would wake every ten seconds.
    builder.SetSyncServerOption(grpc::ServerBuilder::CQ_TIMEOUT_MSEC,
                                std::numeric_limits<int>::max());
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
    for (partita::Service& methods : entrance.services) {
      services_.push_back(std::make_unique<RawService>(std::move(methods), loop, calls));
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

  void Accept(EventLoop& loop) {
    for (const std::unique_ptr<Listener>& listener : listeners_) {
      listener->Start(loop.poller(), [this, &loop](Descriptor socket) {
        // A refused connection is closed, which is all that its client can be told.
        door_->AcceptConnectedEndpoint(MakeSocketEndpoint(std::move(socket), loop)).IgnoreError();
      });
    }
  }

  int port() const { return listeners_.front()->port(); }

  void ReportStopping() {
    if (server_ != nullptr) server_->GetHealthCheckService()->Shutdown();
  }

  // It cancels the calls, which end at their next step, and waits for them.
  void Stop() {
    for (const std::unique_ptr<Listener>& listener : listeners_) listener->Stop();
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now());
    door_.reset();
    server_.reset();
  }

 private:
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::vector<std::unique_ptr<RawService>> services_;
  std::unique_ptr<grpc::experimental::PassiveListener> door_;
  std::unique_ptr<grpc::Server> server_;
};

class WholeServer final : public RpcServer {
 public:
  absl::Status Open(Options options) {
    for (const GrpcEntrance& entrance : options.grpc)
      RETURN_IF_ERROR(grpc_.emplace_back().Bind(entrance.addresses));
    if (options.http) {
      ASSIGN_OR_RETURN(http_listener_, Listener::Open(options.http->address));
    }
    ASSIGN_OR_RETURN(std::unique_ptr<Poller> poller, Poller::Create());
    const int cores = options.cores > 0 ? options.cores : ReadMachineLimits().cpus;
    loop_ = std::make_shared<EventLoop>(std::move(poller), CallQueue(cores, kMaxRunningCalls),
                                        std::move(options.tidy));
    RunGrpcOn(loop_);
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    for (size_t i = 0; i < grpc_.size(); ++i) {
      const absl::Status status = grpc_[i].Build(std::move(options.grpc[i]), *loop_, calls_);
      if (!status.ok()) Stop(std::chrono::milliseconds(0));
      RETURN_IF_ERROR(status);
    }
    for (GrpcServer& server : grpc_) server.Accept(*loop_);
    if (options.http) {
      http_ = std::make_unique<HttpSite>(*std::move(options.http), *loop_, calls_);
      http_listener_->Start(loop_->poller(),
                            [this](Descriptor socket) { ServeHttp(std::move(socket), *http_); });
    }
    return absl::OkStatus();
  }

  int port() const override { return grpc_.front().port(); }

  void Stop(std::chrono::milliseconds grace) override {
    for (GrpcServer& server : grpc_) server.ReportStopping();
    calls_.Drain(grace);
    if (http_ != nullptr) {
      http_listener_->Stop();
      http_->lifetime.Cancel();
    }
    // A connection closes only between writes, and a client need not read.
    Poller& poller = loop_->poller();
    poller.After(kFarewell, [&poller] { poller.ShutDownSockets(); });
    for (GrpcServer& server : grpc_) server.Stop();
    if (http_ != nullptr) poller.ShutDownSockets();
    // The last replies let go of their tensors here, while the allocator is still there.
    loop_->Stop();
  }

 private:
  std::shared_ptr<EventLoop> loop_;
  CallCount calls_;
  std::deque<GrpcServer> grpc_;
  std::unique_ptr<Listener> http_listener_;
  std::unique_ptr<HttpSite> http_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(Options options) {
  auto server = std::make_unique<WholeServer>();
  RETURN_IF_ERROR(server->Open(std::move(options)));
  return server;
}

}  // namespace partita
