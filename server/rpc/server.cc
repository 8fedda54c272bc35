#include "server/rpc/server.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <new>

#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/support/async_unary_call.h"
#include "kernels/tensor/errors.h"
#include "server/rpc/call_threads.h"

namespace partita {
namespace {

using google::protobuf::Message;

constexpr int kMaxRunningCalls = 512;
// Requests that wait ready for each method.
constexpr int kListenersPerMethod = 4;
// Clients start to refuse trailers at 8 KiB.
constexpr size_t kMaxStatusBytes = 7000;

// Registers the methods as generated code would, but takes them as bytes. So
// only this file pays for gRPC's headers, and a malformed request gets our error.
class RawService final : public grpc::Service {
 public:
  explicit RawService(partita::Service methods) : methods_(std::move(methods)) {
    for (int index = 0; index < std::ssize(methods_); ++index) {
      AddMethod(new grpc::internal::RpcServiceMethod(
          methods_[index].path.c_str(), grpc::internal::RpcMethod::NORMAL_RPC, nullptr));
      MarkMethodRaw(index);
    }
  }

  const partita::Service& methods() const { return methods_; }
  using grpc::Service::RequestAsyncUnary;

 private:
  const partita::Service methods_;
};

// Counts the calls that have arrived and are not yet done with.
class CallCount {
 public:
  // False once the server is stopping.
  bool Admit() {
    const std::lock_guard lock(mutex_);
    ++count_;
    return !draining_;
  }
  void Leave() {
    const std::lock_guard lock(mutex_);
    if (--count_ == 0 && draining_) idle_.notify_all();
  }
  // Whether all ended in time.
  bool Drain(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    draining_ = true;
    return idle_.wait_for(lock, patience, [&] { return count_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable idle_;
  int count_ = 0;
  bool draining_ = false;
};

// What the calls of one server share.
struct Switchboard {
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  CallCount calls;
  // Nothing may be added to a queue that is shut down.
  std::mutex listen_mutex;
  bool listening = true;
};

// One unary call, from waiting for its request to the last event about it. It
// deletes itself.
class Call {
 public:
  struct Event {
    enum class Kind : uint8_t { kArrived, kReplied, kEnded };
    Call* call;
    Kind kind;
  };

  static void Listen(Switchboard& board, RawService& service, int method) {
    const std::lock_guard lock(board.listen_mutex);
    if (!board.listening) return;
    auto* call = new Call(board, service, method);
    call->context_.AsyncNotifyWhenDone(&call->ended_);
    service.RequestAsyncUnary(method, &call->context_, &call->request_, &call->responder_,
                              board.queue.get(), board.queue.get(), &call->arrived_);
  }

  void Handle(Event::Kind kind, bool ok, CallThreads::Work& work) {
    if (kind != Event::Kind::kArrived) {
      if (kind == Event::Kind::kEnded) rpc_.cancellation.Cancel();
      DropEvent();
    } else if (!ok) {
      // The server is shutting down, and no other event will come.
      delete this;
    } else {
      is_admitted_ = board_.calls.Admit();
      work = [this] { Run(); };
    }
  }

 private:
  Call(Switchboard& board, RawService& service, int method)
      : board_(board), service_(service), method_(method) {}

  void DropEvent() {
    if (events_due_.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
    CallCount& calls = board_.calls;
    delete this;
    calls.Leave();
  }

  void Run() {
    Listen(board_, service_, method_);
    grpc::ByteBuffer reply;
    absl::Status status = absl::UnavailableError("the daemon is shutting down");
    try {
      if (is_admitted_) status = Answer(reply);
    } catch (const std::bad_alloc&) {
      status = absl::ResourceExhaustedError("the daemon ran out of memory");
    } catch (const std::exception& error) {
      // From a library. Unwinding has undone the call, so the daemon can go on.
      status = absl::InternalError(error.what());
    }
    // The call may be deleted as soon as it has replied.
    const Receipt receipt = std::move(rpc_.receipt);
    if (receipt == nullptr) {
      Reply(status, reply);
      return;
    }
    receipt->WhenOver([this, status, reply](const absl::Status& stored) {
      Reply(stored.ok() ? status : stored, reply);
    });
  }

  void Reply(const absl::Status& status, const grpc::ByteBuffer& reply) {
    if (status.ok()) {
      responder_.Finish(reply, grpc::Status::OK, &replied_);
    } else {
      const auto code = static_cast<grpc::StatusCode>(status.code());
      responder_.FinishWithError({code, FitMessage(status.message(), kMaxStatusBytes)}, &replied_);
    }
  }

  absl::Status Answer(grpc::ByteBuffer& reply) {
    if (const auto deadline = context_.deadline();
        deadline != std::chrono::system_clock::time_point::max()) {
      rpc_.cancellation.LimitTo(deadline - std::chrono::system_clock::now());
    }
    const Method& method = service_.methods()[method_];
    const std::unique_ptr<Message> request(method.request_prototype->New());
    const std::unique_ptr<Message> response(method.response_prototype->New());
    if (!grpc::SerializationTraits<Message>::Deserialize(&request_, request.get()).ok()) {
      return InvalidArgument("the request is not a ", request->GetTypeName());
    }
    RETURN_IF_ERROR(method.handle(rpc_, *request, *response));
    bool owns_buffer = false;
    if (!grpc::SerializationTraits<Message>::Serialize(*response, &reply, &owns_buffer).ok()) {
      return ResourceExhausted("the reply is too large to send");
    }
    return absl::OkStatus();
  }

  Switchboard& board_;
  RawService& service_;
  const int method_;
  grpc::ServerContext context_;
  grpc::ByteBuffer request_;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder_{&context_};
  Rpc rpc_;
  bool is_admitted_ = false;
  Event arrived_{.call = this, .kind = Event::Kind::kArrived};
  Event replied_{.call = this, .kind = Event::Kind::kReplied};
  Event ended_{.call = this, .kind = Event::Kind::kEnded};
  std::atomic<int> events_due_ = 2;
};

class GrpcServer final : public RpcServer {
 public:
  absl::Status Open(const std::string& address, std::vector<partita::Service> services) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port_);
    // Or a second daemon would silently share the port.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(std::numeric_limits<int32_t>::max());
    for (partita::Service& methods : services) {
      builder.RegisterService(
          services_.emplace_back(std::make_unique<RawService>(std::move(methods))).get());
    }
    board_.queue = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) {
      return Error(absl::StatusCode::kUnavailable, "cannot listen on ", address,
                   ": it is taken, or is not an address of this machine");
    }
    for (const auto& service : services_) {
      const std::string& path = service->methods().front().path;
      server_->GetHealthCheckService()->SetServingStatus(path.substr(1, path.rfind('/') - 1), true);
      for (int i = 0; i < kListenersPerMethod * std::ssize(service->methods()); ++i) {
        Call::Listen(board_, *service, i / kListenersPerMethod);
      }
    }
    threads_ = std::make_unique<CallThreads>([this](CallThreads::Work& work) { return Poll(work); },
                                             kMaxRunningCalls);
    return absl::OkStatus();
  }

  int port() const override { return port_; }

  void Stop(std::chrono::milliseconds grace) override {
    server_->GetHealthCheckService()->Shutdown();
    board_.calls.Drain(grace);
    server_->Shutdown(std::chrono::system_clock::now());
    {
      const std::lock_guard lock(board_.listen_mutex);
      board_.listening = false;
    }
    // Cancelled calls end at their next step.
    while (!board_.calls.Drain(std::chrono::seconds(1))) {
    }
    board_.queue->Shutdown();
    threads_.reset();
  }

 private:
  bool Poll(CallThreads::Work& work) {
    void* tag = nullptr;
    bool ok = false;
    if (!board_.queue->Next(&tag, &ok)) return false;
    const Call::Event event = *static_cast<Call::Event*>(tag);
    event.call->Handle(event.kind, ok, work);
    return true;
  }

  int port_ = 0;
  std::vector<std::unique_ptr<RawService>> services_;
  Switchboard board_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<CallThreads> threads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const std::string& address,
                                                            std::vector<Service> services) {
  auto server = std::make_unique<GrpcServer>();
  RETURN_IF_ERROR(server->Open(address, std::move(services)));
  return server;
}

}  // namespace partita
