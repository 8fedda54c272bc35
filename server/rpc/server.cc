#include "server/rpc/server.h"

#include <thread>

#include "absl/strings/numbers.h"
#include "grpcpp/impl/server_callback_handlers.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/api/services.h"
#include "server/net/http_connection.h"
#include "server/net/listener.h"
#include "server/rpc/grpc_internal/shim.h"
#include "server/rpc/health_service.h"
#include "server/rpc/reactors.h"
#include "server/rpc/socket_endpoint.h"
#include "tensor/errors.h"

namespace partita {
namespace {

using grpc::ByteBuffer;
using grpc::internal::RpcMethod;

// On one connection. More than a caller may have queued by default, so that those beyond are
// refused rather than held back.
constexpr int kMaxStreams = 4096;
// For a client that has begun to connect to finish, and to send its first request.
constexpr std::chrono::milliseconds kConnectTime(50);
constexpr std::chrono::milliseconds kDrainPoll(5);

grpc::internal::MethodHandler* NewHandler(const MethodBinding& binding, bool is_stream) {
  if (is_stream) {
    return new grpc::internal::CallbackBidiHandler<ByteBuffer, ByteBuffer>(
        [binding](grpc::CallbackServerContext* context) {
          return StartCallStream(binding, *context);
        });
  }
  return new grpc::internal::CallbackUnaryHandler<ByteBuffer, ByteBuffer>(
      [binding](grpc::CallbackServerContext* context, const ByteBuffer* request,
                ByteBuffer* reply) {
        // gRPC does not look at the request again, and its memory can go before the call runs.
        return StartUnaryCall(binding, *context, const_cast<ByteBuffer&>(*request), *reply);
      });
}

// Registers the methods as generated code would, but takes them as bytes. So
// the adapters do not pay for gRPC's headers, and a malformed request gets our error.
class RawService final : public grpc::Service {
 public:
  RawService(partita::Service methods, RequestPipeline& pipeline, Drain& drain,
             Forwarder* forwarder, bool is_for_peers)
      : methods_(std::move(methods)) {
    for (int index = 0; index < std::ssize(methods_); ++index) {
      const Method& method = methods_[index];
      const bool is_stream = method.is_stream && !is_for_peers;
      const auto type = is_stream ? RpcMethod::BIDI_STREAMING : RpcMethod::NORMAL_RPC;
      AddMethod(new grpc::internal::RpcServiceMethod(method.path.c_str(), type, nullptr));
      // The replica that forwards a request counts it under its own name.
      const std::string name = is_for_peers ? "forwarded" + method.path : method.path.substr(1);
      const MethodBinding binding{
          .method = method,
          .guard = pipeline.GuardOf(name, method.access),
          .drain = drain,
          .forwarder = method.is_forwardable && !is_for_peers ? forwarder : nullptr,
          .is_for_peers = is_for_peers};
      MarkMethodRawCallback(index, NewHandler(binding, is_stream));
    }
  }

 private:
  const partita::Service methods_;
};

// One of gRPC's servers, which is given its connections.
class GrpcServer {
 public:
  explicit GrpcServer(Drain& drain) : drain_(drain) {}

  absl::Status Bind(const std::vector<std::string>& addresses) {
    for (const std::string& address : addresses) {
      ASSIGN_OR_RETURN(listeners_.emplace_back(), Listener::Open(address));
    }
    return absl::OkStatus();
  }

  absl::Status Build(GrpcPortOptions entrance, RequestPipeline& pipeline, Forwarder* forwarder) {
    tls_ = std::move(entrance.tls);
    role_ = entrance.is_for_peers ? EndpointRole::kPeerServer : EndpointRole::kServer;
    grpc::ServerBuilder builder;
    builder.experimental().AddPassiveListener(grpc::InsecureServerCredentials(), guard_);
    builder.SetMaxReceiveMessageSize(static_cast<int>(pipeline.limits().message_bytes));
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
    if (!entrance.is_for_peers) {
      AddReflection(entrance.services);
      std::vector<std::string> names;
      std::ranges::transform(entrance.services, std::back_inserter(names), NameOf);
      services_.push_back(MakeHealthService(names, pipeline.readiness(), drain_));
    }
    for (partita::Service& methods : entrance.services) {
      services_.push_back(std::make_unique<RawService>(std::move(methods), pipeline, drain_,
                                                       forwarder, entrance.is_for_peers));
    }
    for (const auto& service : services_) builder.RegisterService(service.get());
    server_ = builder.BuildAndStart();
    return server_ != nullptr ? absl::OkStatus() : absl::InternalError("gRPC did not start");
  }

  absl::Status Accept(RequestPipeline& pipeline) {
    EventLoop& loop = *pipeline.loop();
    const auto sink = [this, &loop](std::shared_ptr<Socket> socket) {
      // A refused connection is closed, which is all that its client can be told.
      guard_->AcceptConnectedEndpoint(MakeSocketEndpoint(std::move(socket), loop, role_, &drain_))
          .IgnoreError();
    };
    for (const std::unique_ptr<Listener>& listener : listeners_) {
      RETURN_IF_ERROR(listener->Start(loop.poller(), {.connections = pipeline.connections(),
                                                      .tls = tls_,
                                                      .protocol = "h2",
                                                      .drain = &drain_,
                                                      .on_connection = sink}));
    }
    return absl::OkStatus();
  }

  int port() const { return listeners_.front()->port(); }
  const std::vector<std::unique_ptr<Listener>>& listeners() const { return listeners_; }

  // It cancels the calls, which end at their next step, and waits for them.
  void Stop() {
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now());
    guard_.reset();
    server_.reset();
  }

 private:
  Drain& drain_;
  EndpointRole role_ = EndpointRole::kServer;
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::shared_ptr<const Tls> tls_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::experimental::PassiveListener> guard_;
  std::unique_ptr<grpc::Server> server_;
};

class RpcServerImpl final : public RpcServer {
 public:
  RpcServerImpl(RequestPipeline& pipeline, Forwarder* forwarder)
      : pipeline_(pipeline), forwarder_(forwarder) {}

  absl::Status Open(Options options) {
    for (const GrpcPortOptions& entrance : options.grpc) {
      Ports& ports = entrance.is_for_peers ? peers_ : clients_;
      GrpcServer& server = grpc_.emplace_back(ports.drain);
      RETURN_IF_ERROR(server.Bind(entrance.addresses));
      for (const auto& listener : server.listeners()) ports.listeners.push_back(listener.get());
    }
    if (options.http) {
      ASSIGN_OR_RETURN(http_listener_, Listener::Open(options.http->address));
      clients_.listeners.push_back(http_listener_.get());
      http_ = std::make_unique<HttpSite>(*std::move(options.http), pipeline_, clients_.drain);
    }
    RunGrpcOn(pipeline_.loop());
    for (size_t i = 0; i < grpc_.size(); ++i)
      RETURN_IF_ERROR(grpc_[i].Build(std::move(options.grpc[i]), pipeline_, forwarder_));
    if (options.when_bound) {
      std::vector<int> ports;
      std::ranges::transform(grpc_, std::back_inserter(ports), &GrpcServer::port);
      RETURN_IF_ERROR(options.when_bound(ports));
    }
    for (GrpcServer& server : grpc_) RETURN_IF_ERROR(server.Accept(pipeline_));
    if (http_ == nullptr) return absl::OkStatus();
    return http_listener_->Start(pipeline_.loop()->poller(),
                                 {.connections = pipeline_.connections(),
                                  .tls = http_->entrance.tls,
                                  .protocol = "http/1.1",
                                  .drain = &clients_.drain,
                                  .on_connection = [this](std::shared_ptr<Socket> socket) {
                                    ServeHttp(std::move(socket), *http_);
                                  }});
  }

  int port() const override { return grpc_.front().port(); }

  void Stop(std::chrono::milliseconds grace) override {
    AwaitCalls(grace);
    for (Ports* ports : {&clients_, &peers_}) {
      for (Listener* listener : ports->listeners) listener->Stop();
      ports->drain.Close();
    }
    // Before gRPC stops, which would answer late calls with CANCELLED. Clients take the end of a
    // connection for UNAVAILABLE, and try again elsewhere.
    pipeline_.connections()->ShutDownAll();
    pipeline_.loop()->poller().ShutDownSockets();
    if (http_ != nullptr) http_->lifetime.Cancel();
    for (GrpcServer& server : grpc_) server.Stop();
    if (forwarder_ != nullptr) forwarder_->Close();
    // The last replies let go of their tensors here, while the allocator is still there.
    pipeline_.loop()->Stop();
  }

 private:
  // Those that stop together.
  struct Ports {
    std::vector<Listener*> listeners;
    Drain drain;
  };

  void AwaitCalls(std::chrono::milliseconds grace) {
    const Drain::Clock::time_point start = Drain::Clock::now();
    const auto passed = [&] { return Drain::Clock::now() - start; };
    const auto try_finish = [&](Ports& ports) {
      return ports.drain.TryFinish(passed() >= grace / 2);
    };
    for (Listener* listener : clients_.listeners) listener->Refuse();
    std::this_thread::sleep_for(std::min(kConnectTime, grace));
    for (Listener* listener : clients_.listeners) listener->StopAccepting();
    while (!try_finish(clients_) && passed() < grace) std::this_thread::sleep_for(kDrainPoll);
    // Only now, since replicas that stop together keep their containers and forward to one another.
    for (Listener* listener : peers_.listeners) listener->StopAccepting();
    while (!(try_finish(peers_) && try_finish(clients_)) && passed() < grace)
      std::this_thread::sleep_for(kDrainPoll);
  }

  RequestPipeline& pipeline_;
  Forwarder* const forwarder_;
  Ports clients_;
  Ports peers_;
  std::deque<GrpcServer> grpc_;
  std::unique_ptr<Listener> http_listener_;
  std::unique_ptr<HttpSite> http_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(RequestPipeline& pipeline,
                                                            Options options) {
  auto server = std::make_unique<RpcServerImpl>(pipeline, options.forwarder);
  absl::Status status = server->Open(std::move(options));
  if (status.ok()) return server;
  server->Stop(std::chrono::milliseconds(0));
  return status;
}

}  // namespace partita
