#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "server/rpc/call_messages.h"
#include "server/rpc/call_metadata.h"
#include "server/rpc/reactors.h"

namespace partita {
namespace {

using google::protobuf::Message;

// Backpressure: a stream starts no further call while this much waits for storage or for the
// client.
constexpr size_t kMaxWaitingReplies = 256;
constexpr size_t kMaxWaitingBytes = 16 << 20;

// The reactor of a bidirectional stream in which each request is a call. It reads a request only
// when the call before it has run, so calls take effect in order, and HTTP/2's flow control holds
// back a client that is ahead. Meanwhile, replies queue until their commits are stored and the
// client takes them.
class CallStream final : public grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>,
                         public Drain::Member,
                         public std::enable_shared_from_this<CallStream> {
 public:
  CallStream(const MethodBinding& binding, grpc::CallbackServerContext& context)
      : binding_(binding), pipeline_(binding.guard.pipeline()), context_(context) {
    ReadClientInfo(pipeline_, context, rpc_);
    if (const absl::Status status = Admit(); !status.ok()) final_status_ = status;
  }

  void Start() {
    self_ = shared_from_this();
    Advance(Lock(mutex_));
    binding_.drain.Add(weak_from_this());
  }

  // GOAWAY does not move an open stream, which may never end by itself. So it is ended between two
  // calls, and the requests that it has not answered have not run. This always returns true, since
  // the stream's connection waits for it.
  bool TryFinish(bool is_late) override {
    Lock lock(mutex_);
    const bool is_quiet =
        is_reading_ && replies_.empty() && Drain::Clock::now() - last_use_ >= Drain::kQuietTime;
    if (final_status_ || !(is_late || is_quiet) || starting_reads_ > 0) return true;
    final_status_ = ShuttingDown();
    if (std::exchange(is_reading_, false)) has_call_in_progress_ = false;
    Advance(std::move(lock));
    return true;
  }

  void OnReadDone(bool ok) override {
    // If the flag is already clear, TryFinish has abandoned this read.
    if (const Lock lock(mutex_); !std::exchange(is_reading_, false)) return;
    if (!ok) return EndInput(rpc_.client.Check());
    // Each request is authenticated, since the token may have been revoked.
    if (absl::Status status = Admit(); !status.ok()) return EndInput(std::move(status));
    rpc_.is_never_shed = IsNeverShed(binding_.method, request_);
    binding_.guard.Submit(
        rpc_, request_.Length(),
        [this] { status_ = CallMessages(binding_).Answer(rpc_, request_, answer_); },
        [this](const absl::Status& refusal) {
          status_.Update(refusal);
          request_.Clear();
          QueueReply();
        });
  }

  void OnWriteDone(bool ok) override {
    if (!ok) rpc_.client.Cancel();
    Lock lock(mutex_);
    is_writing_ = false;
    is_broken_ = !ok;
    DropFirstReply();
    Advance(std::move(lock));
  }

  void OnCancel() override { rpc_.client.Cancel(); }
  void OnDone() override { self_.reset(); }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Reply {
    grpc::ByteBuffer bytes;
    size_t counted_bytes = 0;
    Admission::ReplyReservation reservation;
    RequestInfo info;
    bool is_ready = false;
  };

  absl::Status Admit() {
    absl::Status status = AuthenticateCall(binding_, context_, rpc_);
    if (!status.ok()) binding_.guard.Record(rpc_, status);
    return status;
  }

  void QueueReply() {
    if (!status_.ok() && binding_.method.report_failure == nullptr) {
      binding_.guard.Record(rpc_, status_);
      return EndInput(status_);
    }
    Lock lock(mutex_);
    Reply& reply = replies_.emplace_back();
    reply.bytes.Swap(&answer_);
    reply.counted_bytes = reply.bytes.Length();
    waiting_bytes_ += reply.counted_bytes;
    lock.unlock();
    reply.reservation = pipeline_.ReserveReply(rpc_, reply.counted_bytes);
    reply.info = rpc_;
    WhenStored(std::move(rpc_.pending_flush), std::exchange(status_, {}),
               [this, &reply](const absl::Status& status) { Release(reply, status); });
    lock.lock();
    has_call_in_progress_ = false;
    Advance(std::move(lock));
  }

  void Release(Reply& reply, const absl::Status& status) {
    binding_.guard.Record(reply.info, status);
    // `report_failure` is set here, since only such streams queue a failure or wait for storage.
    if (!status.ok()) {
      const std::unique_ptr<Message> response(binding_.method.response_prototype->New());
      binding_.method.report_failure(status, *response);
      // Only a huge message can fail.
      SerializeReply(*response, reply.bytes).IgnoreError();
    }
    Lock lock(mutex_);
    reply.is_ready = true;
    Advance(std::move(lock));
  }

  void EndInput(absl::Status status) {
    Lock lock(mutex_);
    has_call_in_progress_ = false;
    final_status_ = std::move(status);
    Advance(std::move(lock));
  }

  void DropFirstReply() {
    waiting_bytes_ -= replies_.front().counted_bytes;
    replies_.pop_front();
    last_use_ = Drain::Clock::now();
  }

  bool is_ready(size_t position) const {
    return position < replies_.size() && replies_[position].is_ready;
  }

  // Starts whatever can start. The stream may be deleted before this returns.
  void Advance(Lock lock) {
    if (is_broken_) {
      if (!final_status_) final_status_ = rpc_.client.Check();
      while (is_ready(0)) DropFirstReply();
    }
    if (final_status_ && !has_call_in_progress_ && replies_.empty()) {
      const grpc::Status status = ToGrpcStatus(*final_status_);
      lock.unlock();
      Finish(status);
      return;
    }
    const bool reads = !final_status_ && !has_call_in_progress_ &&
                       replies_.size() < kMaxWaitingReplies && waiting_bytes_ < kMaxWaitingBytes;
    std::shared_ptr<CallStream> reader;
    if (reads) {
      has_call_in_progress_ = is_reading_ = true;
      ++starting_reads_;
      reader = shared_from_this();
    }
    const Reply* reply = !is_writing_ && is_ready(0) ? &replies_.front() : nullptr;
    if (reply != nullptr) is_writing_ = true;
    grpc::WriteOptions options;
    // Replies that one flush has released then share a system call.
    if (is_ready(1)) options.set_buffer_hint();
    lock.unlock();
    if (reply != nullptr) StartWrite(&reply->bytes, options);
    if (!reads) return;
    StartRead(&request_);
    --starting_reads_;
  }

  const MethodBinding binding_;
  RequestPipeline& pipeline_;
  const grpc::CallbackServerContext& context_;
  // Keeps the reactor alive until gRPC calls OnDone.
  std::shared_ptr<CallStream> self_;
  // These four belong to the one call that is being read or run.
  Rpc rpc_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer answer_;
  absl::Status status_;

  std::mutex mutex_;
  std::deque<Reply> replies_;
  size_t waiting_bytes_ = 0;
  // Both are set when a read starts. The first is cleared once the request's call has run, and the
  // second once the request has arrived.
  bool has_call_in_progress_ = false;
  bool is_reading_ = false;
  // Counts the reads whose StartRead is still to come, which Finish must not overtake.
  std::atomic<int> starting_reads_ = 0;
  Drain::Clock::time_point last_use_ = Drain::Clock::now();
  bool is_writing_ = false;
  // A write has failed, so the client is gone.
  bool is_broken_ = false;
  // The stream's status, once no more calls will be read.
  std::optional<absl::Status> final_status_;
};

}  // namespace

grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* StartCallStream(
    const MethodBinding& binding, grpc::CallbackServerContext& context) {
  const auto stream = std::make_shared<CallStream>(binding, context);
  stream->Start();
  return stream.get();
}

}  // namespace partita
