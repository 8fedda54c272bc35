#include "server/rpc/server.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <thread>

#include "server/net/listener.h"
#include "server/rpc/grpc_internal/shim.h"
#include "server/rpc/grpc_port.h"
#include "server/rpc/http_port.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// The time allowed for a client that has begun to connect to finish, and to send its first request.
constexpr std::chrono::milliseconds kConnectTime(50);
constexpr std::chrono::milliseconds kDrainPoll(5);

class RpcServerImpl final : public RpcServer {
 public:
  RpcServerImpl(RequestPipeline& pipeline, Forwarder* forwarder)
      : pipeline_(pipeline), forwarder_(forwarder) {}

  absl::Status Open(Options options) {
    for (GrpcPortOptions& each : options.grpc) {
      PortGroup& group = each.is_for_peers ? peers_ : clients_;
      GrpcPort& port = grpc_.emplace_back(std::move(each), pipeline_, group.drain);
      RETURN_IF_ERROR(port.Bind());
      for (const auto& listener : port.listeners()) group.listeners.push_back(listener.get());
    }
    if (options.http) {
      http_ = std::make_unique<HttpPort>(*std::move(options.http), pipeline_, clients_.drain);
      RETURN_IF_ERROR(http_->Bind());
      clients_.listeners.push_back(&http_->listener());
    }
    RunGrpcOn(pipeline_.loop());
    for (GrpcPort& port : grpc_) RETURN_IF_ERROR(port.Build(forwarder_));
    if (options.when_bound) {
      std::vector<int> numbers;
      std::ranges::transform(grpc_, std::back_inserter(numbers), &GrpcPort::port);
      RETURN_IF_ERROR(options.when_bound(numbers));
    }
    for (GrpcPort& port : grpc_) RETURN_IF_ERROR(port.Accept());
    return http_ != nullptr ? http_->Accept() : absl::OkStatus();
  }

  int port() const override { return grpc_.front().port(); }

  void Stop(std::chrono::milliseconds grace) override {
    AwaitCalls(grace);
    for (PortGroup* group : {&clients_, &peers_}) {
      for (Listener* listener : group->listeners) listener->Stop();
      group->drain.Close();
    }
    // Connections are shut down before gRPC stops, which would answer late calls with CANCELLED.
    // Clients take the end of a connection for UNAVAILABLE, and retry elsewhere.
    pipeline_.connections()->ShutDownAll();
    pipeline_.loop()->poller().ShutDownSockets();
    if (http_ != nullptr) http_->CancelCalls();
    for (GrpcPort& port : grpc_) port.Stop();
    if (forwarder_ != nullptr) forwarder_->Close();
    // The last replies let go of their tensors here, while the allocator is still there.
    pipeline_.loop()->Stop();
  }

 private:
  // Ports that stop together.
  struct PortGroup {
    std::vector<Listener*> listeners;
    Drain drain;
  };

  void AwaitCalls(std::chrono::milliseconds grace) {
    const Drain::Clock::time_point start = Drain::Clock::now();
    const auto passed = [&] { return Drain::Clock::now() - start; };
    const auto try_finish = [&](PortGroup& group) {
      return group.drain.TryFinish(passed() >= grace / 2);
    };
    for (Listener* listener : clients_.listeners) listener->Refuse();
    std::this_thread::sleep_for(std::min(kConnectTime, grace));
    for (Listener* listener : clients_.listeners) listener->StopAccepting();
    while (!try_finish(clients_) && passed() < grace) std::this_thread::sleep_for(kDrainPoll);
    // The peers' port closes last, since replicas that stop together keep their containers and
    // still forward to one another.
    for (Listener* listener : peers_.listeners) listener->StopAccepting();
    while (!(try_finish(peers_) && try_finish(clients_)) && passed() < grace)
      std::this_thread::sleep_for(kDrainPoll);
  }

  RequestPipeline& pipeline_;
  Forwarder* const forwarder_;
  PortGroup clients_;
  PortGroup peers_;
  std::deque<GrpcPort> grpc_;
  std::unique_ptr<HttpPort> http_;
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
