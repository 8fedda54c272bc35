// A gRPC EventEngine that runs tasks and timers on our event loop.

#include "grpc/event_engine/event_engine.h"

#include "grpc/grpc.h"
#include "server/rpc/grpc_internal/shim.h"
#include "tensor/errors.h"

namespace partita {
namespace {

namespace engine = grpc_event_engine::experimental;

absl::Status NoNetworking() { return Unimplemented("the daemon opens its own sockets"); }

class LoopEngine final : public engine::EventEngine {
 public:
  explicit LoopEngine(std::shared_ptr<EventLoop> loop) : loop_(std::move(loop)) {}

  bool IsWorkerThread() override { return EventLoop::IsLoopThread(); }

  void Run(Task task) override { loop_->Post(std::move(task)); }
  void Run(Closure* closure) override {
    Run([closure] { closure->Run(); });
  }

  TaskHandle RunAfter(Duration delay, Task task) override {
    const Poller::TimerId timer = loop_->poller().After(delay, std::move(task));
    return {.keys = {timer.first, timer.second}};
  }
  TaskHandle RunAfter(Duration delay, Closure* closure) override {
    return RunAfter(delay, [closure] { closure->Run(); });
  }
  bool Cancel(TaskHandle handle) override {
    return loop_->poller().Cancel({handle.keys[0], handle.keys[1]});
  }

  absl::StatusOr<std::unique_ptr<Listener>> CreateListener(
      Listener::AcceptCallback /*on_accept*/, absl::AnyInvocable<void(absl::Status)> /*on_end*/,
      const engine::EndpointConfig& /*config*/,
      std::unique_ptr<engine::MemoryAllocatorFactory> /*allocators*/) override {
    return NoNetworking();
  }
  ConnectionHandle Connect(OnConnectCallback on_connect, const ResolvedAddress& /*address*/,
                           const engine::EndpointConfig& /*config*/,
                           engine::MemoryAllocator /*allocator*/, Duration /*timeout*/) override {
    Run([on_connect = std::move(on_connect)]() mutable { on_connect(NoNetworking()); });
    return ConnectionHandle::kInvalid;
  }
  bool CancelConnect(ConnectionHandle /*handle*/) override { return false; }
  absl::StatusOr<std::unique_ptr<DNSResolver>> GetDNSResolver(
      const DNSResolver::ResolverOptions& /*options*/) override {
    return NoNetworking();
  }

 private:
  const std::shared_ptr<EventLoop> loop_;
};

}  // namespace

void RunGrpcOn(std::shared_ptr<EventLoop> loop) {
  engine::SetDefaultEventEngine(std::make_shared<LoopEngine>(std::move(loop)));
  // There is no matching grpc_shutdown, or gRPC would tear itself down on whichever thread drops
  // the last connection.
  grpc_init();
}

}  // namespace partita
