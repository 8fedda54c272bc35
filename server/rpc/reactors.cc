#include "server/rpc/reactors.h"

#include <deque>
#include <mutex>
#include <new>

#include "grpcpp/impl/proto_utils.h"
#include "kernels/tensor/errors.h"

namespace partita {
namespace {

using google::protobuf::Message;

// A stream starts no further call while this much waits for the disk or for the client.
constexpr size_t kMaxWaitingReplies = 256;
constexpr size_t kMaxWaitingBytes = 16 << 20;

absl::Status ShuttingDown() { return absl::UnavailableError("the daemon is shutting down"); }

grpc::Status ToGrpc(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  return {static_cast<grpc::StatusCode>(status.code()),
          FitMessage(status.message(), kMaxStatusBytes)};
}

void AdoptDeadline(const grpc::CallbackServerContext& context, Cancellation& cancellation) {
  const auto deadline = context.deadline();
  if (deadline != std::chrono::system_clock::time_point::max())
    cancellation.LimitTo(deadline - std::chrono::system_clock::now());
}

// Cord fields share their bytes with the buffer, here and in parsing.
absl::Status Serialize(const Message& message, grpc::ByteBuffer& bytes) {
  bool owns_buffer = false;
  bytes.Clear();
  if (grpc::SerializationTraits<Message>::Serialize(message, &bytes, &owns_buffer).ok())
    return absl::OkStatus();
  return ResourceExhausted("the reply is too large to send");
}

// A call's two messages, from parsing the one to serializing the other.
class Exchange {
 public:
  absl::Status Answer(const Method& method, Rpc& rpc, grpc::ByteBuffer& request_bytes,
                      grpc::ByteBuffer& reply_bytes) {
    // Its caller may have left while it was queued.
    RETURN_IF_ERROR(rpc.cancellation.Check());
    return Step(rpc, reply_bytes, [&]() -> absl::Status {
      request_.reset(method.request_prototype->New());
      response_.reset(method.response_prototype->New());
      if (!grpc::SerializationTraits<Message>::Deserialize(&request_bytes, request_.get()).ok())
        return InvalidArgument("the request is not a ", request_->GetTypeName());
      return method.handle(rpc, *request_, *response_);
    });
  }

  // For a call that `Answer` has left with a sequel.
  absl::Status Resume(Rpc& rpc, grpc::ByteBuffer& reply_bytes) {
    const std::optional<Sequel> sequel = std::exchange(rpc.sequel, std::nullopt);
    rpc.allows_sequel = false;
    return Step(rpc, reply_bytes, sequel->finish);
  }

 private:
  absl::Status Step(const Rpc& rpc, grpc::ByteBuffer& reply_bytes,
                    absl::FunctionRef<absl::Status()> handle) {
    absl::Status status = CatchingExceptions([&]() -> absl::Status {
      RETURN_IF_ERROR(handle());
      return rpc.sequel ? absl::OkStatus() : Serialize(*response_, reply_bytes);
    });
    if (!rpc.sequel) *this = Exchange();
    return status;
  }

  std::unique_ptr<Message> request_;
  std::unique_ptr<Message> response_;
};

// Calls `then` with the call's final status, once what it wrote or saw is stored.
template <typename Then>
void WhenStored(Receipt taken, absl::Status outcome, Then then) {
  // `then` may delete the call that they came from.
  const Receipt receipt = std::move(taken);
  const absl::Status status = std::move(outcome);
  if (receipt == nullptr) {
    then(status);
    return;
  }
  receipt->WhenOver(
      [status, then](const absl::Status& stored) { then(stored.ok() ? status : stored); });
}

class UnaryCall final : public grpc::ServerUnaryReactor {
 public:
  UnaryCall(const Route& route, grpc::CallbackServerContext& context, grpc::ByteBuffer& request,
            grpc::ByteBuffer& reply)
      : calls_(route.calls), loop_(route.loop), reply_(reply) {
    if (!calls_.Admit()) {
      Finish(ToGrpc(ShuttingDown()));
      return;
    }
    AdoptDeadline(context, rpc_.cancellation);
    rpc_.allows_sequel = true;
    loop_.PostCall([this, &method = route.method,
                    &request] { status_ = exchange_.Answer(method, rpc_, request, reply_); },
                   [this] { rpc_.sequel ? Pause() : Reply(); });
  }

  void OnCancel() override { rpc_.cancellation.Cancel(); }

  void OnDone() override {
    calls_.Leave();
    delete this;
  }

 private:
  void Pause() {
    // The call may be resumed, and deleted, before this returns.
    const auto when_ready = std::move(rpc_.sequel->when_ready);
    when_ready([this] {
      loop_.PostCall([this] { status_ = exchange_.Resume(rpc_, reply_); }, [this] { Reply(); });
    });
  }

  void Reply() {
    WhenStored(std::move(rpc_.receipt), std::move(status_),
               [this](const absl::Status& status) { Finish(ToGrpc(status)); });
  }

  CallCount& calls_;
  EventLoop& loop_;
  grpc::ByteBuffer& reply_;
  Rpc rpc_;
  Exchange exchange_;
  absl::Status status_;
};

// Reads a request only when the call before it has run, so calls take effect in order, and
// HTTP/2's flow control holds back a client that is ahead. Replies queue for the disk and the
// client meanwhile.
class CallStream final : public grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  CallStream(const Route& route, grpc::CallbackServerContext& context) : route_(route) {
    AdoptDeadline(context, rpc_.cancellation);
    Advance(Lock(mutex_));
  }

  void OnReadDone(bool ok) override {
    if (!ok) {
      EndInput(rpc_.cancellation.Check());
    } else if (route_.calls.Admit()) {
      route_.loop.PostCall([this] { Run(); }, [this] { QueueReply(); });
    } else {
      route_.calls.Leave();
      EndInput(ShuttingDown());
    }
  }

  void OnWriteDone(bool ok) override {
    if (!ok) rpc_.cancellation.Cancel();
    Lock lock(mutex_);
    is_writing_ = false;
    is_broken_ = !ok;
    DropFirstReply();
    Advance(std::move(lock));
  }

  void OnCancel() override { rpc_.cancellation.Cancel(); }
  void OnDone() override { delete this; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Reply {
    grpc::ByteBuffer bytes;
    size_t counted_bytes = 0;
    bool is_ready = false;
  };

  void Run() { status_ = Exchange().Answer(route_.method, rpc_, request_, answer_); }

  void QueueReply() {
    Lock lock(mutex_);
    Reply& reply = replies_.emplace_back();
    reply.bytes.Swap(&answer_);
    reply.counted_bytes = reply.bytes.Length();
    waiting_bytes_ += reply.counted_bytes;
    lock.unlock();
    WhenStored(std::move(rpc_.receipt), status_,
               [this, &reply](const absl::Status& status) { Release(reply, status); });
    lock.lock();
    is_taking_call_ = false;
    Advance(std::move(lock));
  }

  void Release(Reply& reply, const absl::Status& status) {
    if (!status.ok()) {
      const std::unique_ptr<Message> response(route_.method.response_prototype->New());
      route_.method.report_failure(status, *response);
      // Only a huge message can fail.
      Serialize(*response, reply.bytes).IgnoreError();
    }
    Lock lock(mutex_);
    reply.is_ready = true;
    Advance(std::move(lock));
  }

  void EndInput(absl::Status status) {
    Lock lock(mutex_);
    is_taking_call_ = false;
    ending_ = std::move(status);
    Advance(std::move(lock));
  }

  void DropFirstReply() {
    waiting_bytes_ -= replies_.front().counted_bytes;
    replies_.pop_front();
    route_.calls.Leave();
  }

  bool is_ready(size_t position) const {
    return position < replies_.size() && replies_[position].is_ready;
  }

  // Starts whatever can start. The stream may be deleted before this returns.
  void Advance(Lock lock) {
    if (is_broken_) {
      if (!ending_) ending_ = rpc_.cancellation.Check();
      while (is_ready(0)) DropFirstReply();
    }
    if (ending_ && !is_taking_call_ && replies_.empty()) {
      const grpc::Status status = ToGrpc(*ending_);
      lock.unlock();
      Finish(status);
      return;
    }
    const bool reads = !ending_ && !is_taking_call_ && replies_.size() < kMaxWaitingReplies &&
                       waiting_bytes_ < kMaxWaitingBytes;
    if (reads) is_taking_call_ = true;
    const Reply* reply = !is_writing_ && is_ready(0) ? &replies_.front() : nullptr;
    if (reply != nullptr) is_writing_ = true;
    grpc::WriteOptions options;
    // Replies that one flush has released then share a system call.
    if (is_ready(1)) options.set_buffer_hint();
    lock.unlock();
    if (reply != nullptr) StartWrite(&reply->bytes, options);
    if (reads) StartRead(&request_);
  }

  const Route route_;
  // These four belong to the one call that is being read or run.
  Rpc rpc_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer answer_;
  absl::Status status_;

  std::mutex mutex_;
  std::deque<Reply> replies_;
  size_t waiting_bytes_ = 0;
  bool is_taking_call_ = false;
  bool is_writing_ = false;
  // A write has failed, so the client is gone.
  bool is_broken_ = false;
  // The stream's status, once no more calls will be read.
  std::optional<absl::Status> ending_;
};

}  // namespace

grpc::ServerUnaryReactor* StartUnaryCall(const Route& route, grpc::CallbackServerContext& context,
                                         grpc::ByteBuffer& request, grpc::ByteBuffer& reply) {
  return new UnaryCall(route, context, request, reply);
}

grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* StartCallStream(
    const Route& route, grpc::CallbackServerContext& context) {
  return new CallStream(route, context);
}

}  // namespace partita
