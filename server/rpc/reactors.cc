#include "server/rpc/reactors.h"

#include <deque>
#include <mutex>
#include <new>

#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "server/rpc/socket_endpoint.h"
#include "tensor/errors.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

using google::protobuf::Message;

// A stream starts no further call while this much waits for the disk or for the client.
constexpr size_t kMaxWaitingReplies = 256;
constexpr size_t kMaxWaitingBytes = 16 << 20;

grpc::Status ToGrpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  return {static_cast<grpc::StatusCode>(status.code()),
          FitMessage(status.message(), kMaxStatusBytes)};
}

void ReadClientInfo(const RequestPipeline& pipeline, const grpc::CallbackServerContext& context,
                    Rpc& rpc) {
  ClientAddress peer = ParseClientAddress(context.peer());
  rpc.peer = std::move(peer.host);
  rpc.connection = pipeline.connections()->Find(peer.connection_id);
  rpc.deadline = context.deadline();
  if (rpc.deadline != std::chrono::system_clock::time_point::max())
    rpc.client.LimitTo(rpc.deadline - std::chrono::system_clock::now());
}

std::string_view HeaderOf(const grpc::CallbackServerContext& context, const char* name) {
  const auto& headers = context.client_metadata();
  const auto found = headers.find(name);
  return found != headers.end() ? std::string_view(found->second.data(), found->second.size()) : "";
}

absl::Status Authenticate(const MethodBinding& binding, const grpc::CallbackServerContext& context,
                          Rpc& rpc) {
  if (binding.is_for_peers) {
    rpc.peer = HeaderOf(context, kClientHeader);
    rpc.redirect = Redirect{.is_forwarded = true};
  }
  // gRPC makes the map of headers only when it is asked for.
  const bool has_tokens = binding.guard.pipeline().authenticator().has_tokens();
  const char* header = binding.is_for_peers ? kAuthorizationHeader : "authorization";
  absl::Status status =
      binding.guard.Authenticate(rpc, has_tokens ? HeaderOf(context, header) : "");
  // The caller's own lane may be full of calls that wait for the replica that has sent this.
  if (binding.is_for_peers) rpc.queue_name += "/forwarded";
  return status;
}

bool IsNeverShed(const Method& method, grpc::ByteBuffer& request) {
  // Releases are small, and this runs on a thread that reads requests.
  constexpr size_t kMaxBytes = 1 << 20;
  if (method.is_never_shed == nullptr || !request.Valid() || request.Length() > kMaxBytes)
    return false;
  grpc::ProtoBufferReader reader(&request);
  google::protobuf::io::CodedInputStream stream(&reader);
  return method.is_never_shed(stream);
}

// Cord fields share their bytes with the buffer, here and in parsing.
absl::Status Serialize(const Message& message, grpc::ByteBuffer& bytes) {
  bool owns_buffer = false;
  bytes.Clear();
  if (grpc::SerializationTraits<Message>::Serialize(message, &bytes, &owns_buffer).ok())
    return absl::OkStatus();
  return ResourceExhausted("the reply is too large to send");
}

// Ends early when memory runs out: a request may take a hundred times as much once it is parsed.
class BoundedReader final : public grpc::ProtoBufferReader {
 public:
  using ProtoBufferReader::ProtoBufferReader;

  bool Next(const void** data, int* size) override {
    return !HeapGuard::IsAlarmed() && ProtoBufferReader::Next(data, size);
  }
};

// A call's two messages, from parsing the one to serializing the other.
class CallMessages {
 public:
  explicit CallMessages(const MethodBinding& binding) : binding_(binding) {}

  absl::Status Answer(Rpc& rpc, grpc::ByteBuffer& request_bytes, grpc::ByteBuffer& reply_bytes) {
    if (binding_.forwarder == nullptr) return AnswerHere(rpc, request_bytes, reply_bytes);
    // Parsing empties a buffer. The copies share their bytes.
    grpc::ByteBuffer kept;
    kept.Swap(&request_bytes);
    const auto here = [&] {
      grpc::ByteBuffer copy = kept;
      return AnswerHere(rpc, copy, reply_bytes);
    };
    return binding_.forwarder->Answer(
        rpc, here,
        {.path = binding_.method.path, .request = [&] { return kept; }, .reply = reply_bytes});
  }

  // For a call that `Answer` has left with a sequel.
  absl::Status Resume(Rpc& rpc, grpc::ByteBuffer& reply_bytes) {
    const std::optional<Continuation> continuation = std::exchange(rpc.continuation, std::nullopt);
    rpc.allows_continuation = false;
    return Step(rpc, reply_bytes, continuation->finish);
  }

 private:
  absl::Status AnswerHere(Rpc& rpc, grpc::ByteBuffer& request_bytes,
                          grpc::ByteBuffer& reply_bytes) {
    return Step(rpc, reply_bytes, [&]() -> absl::Status {
      request_.reset(binding_.method.request_prototype->New());
      response_.reset(binding_.method.response_prototype->New());
      RETURN_IF_ERROR(Parse(request_bytes));
      return binding_.method.handle(rpc, *request_, *response_);
    });
  }

  absl::Status Parse(grpc::ByteBuffer& bytes) {
    const bool is_parsed =
        grpc::GenericDeserialize<BoundedReader, Message>(&bytes, request_.get()).ok();
    RETURN_IF_ERROR(HeapGuard::Check());
    if (is_parsed) return absl::OkStatus();
    return InvalidArgument("the request is not a ", request_->GetTypeName(),
                           ", or is nested more than 100 deep");
  }

  absl::Status Step(Rpc& rpc, grpc::ByteBuffer& reply_bytes,
                    absl::FunctionRef<absl::Status()> handle) {
    absl::Status status = binding_.guard.RunWithinLimits(rpc, [&]() -> absl::Status {
      RETURN_IF_ERROR(handle());
      return rpc.continuation ? absl::OkStatus() : Serialize(*response_, reply_bytes);
    });
    if (!rpc.continuation) {
      request_.reset();
      response_.reset();
    }
    return status;
  }

  const MethodBinding& binding_;
  std::unique_ptr<Message> request_;
  std::unique_ptr<Message> response_;
};

// Calls `then` with the call's final status, once what it wrote or saw is stored.
template <typename Then>
void WhenStored(PendingFlush taken, absl::Status outcome, Then then) {
  // `then` may delete the call that they came from.
  const PendingFlush pending_flush = std::move(taken);
  const absl::Status status = std::move(outcome);
  if (pending_flush == nullptr) {
    then(status);
    return;
  }
  pending_flush->WhenOver(
      [status, then](const absl::Status& stored) { then(stored.ok() ? status : stored); });
}

class UnaryCall final : public grpc::ServerUnaryReactor {
 public:
  UnaryCall(const MethodBinding& binding, grpc::CallbackServerContext& context,
            grpc::ByteBuffer& request, grpc::ByteBuffer& reply)
      : binding_(binding), pipeline_(binding.guard.pipeline()), context_(context), reply_(reply) {
    ReadClientInfo(pipeline_, context, rpc_);
    status_ = Authenticate(binding_, context, rpc_);
    if (!status_.ok()) {
      Reply();
      return;
    }
    rpc_.allows_continuation = true;
    rpc_.is_never_shed = IsNeverShed(binding_.method, request);
    binding_.guard.Submit(
        rpc_, request.Length(),
        [this, &request] { status_ = messages_.Answer(rpc_, request, reply_); },
        [this](const absl::Status& refusal) {
          status_.Update(refusal);
          rpc_.continuation ? Pause() : Reply();
        });
  }

  void OnCancel() override { rpc_.client.Cancel(); }

  void OnDone() override { delete this; }

 private:
  void Pause() {
    // The call may be resumed, and deleted, before this returns.
    const auto when_ready = std::move(rpc_.continuation->when_ready);
    when_ready([this] {
      pipeline_.loop()->PostCall([this] { status_ = messages_.Resume(rpc_, reply_); },
                                 [this] { Reply(); });
    });
  }

  void Reply() {
    if (binding_.is_for_peers) {
      const bool is_declined = rpc_.redirect->owner != 0;
      context_.AddTrailingMetadata(kOutcomeTrailer, is_declined ? kDeclined : kAnswered);
    }
    reservation_ = pipeline_.ReserveReply(rpc_, reply_.Length());
    WhenStored(std::move(rpc_.pending_flush), std::move(status_),
               [this](const absl::Status& status) {
                 binding_.guard.Record(rpc_, status);
                 Finish(ToGrpcStatus(status));
               });
  }

  const MethodBinding binding_;
  RequestPipeline& pipeline_;
  grpc::CallbackServerContext& context_;
  grpc::ByteBuffer& reply_;
  Rpc rpc_;
  CallMessages messages_{binding_};
  absl::Status status_;
  Admission::ReplyReservation reservation_;
};

// Reads a request only when the call before it has run, so calls take effect in order, and
// HTTP/2's flow control holds back a client that is ahead. Replies queue for the disk and the
// client meanwhile.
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

  // A stream cannot be asked to move, and may never end by itself. So it is ended between two
  // calls, and those that it has not answered have not run. Its connection waits for that.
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
    // Otherwise TryFinish has given this read up.
    if (const Lock lock(mutex_); !std::exchange(is_reading_, false)) return;
    if (!ok) return EndInput(rpc_.client.Check());
    // Each time, since its token may have been revoked.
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
    absl::Status status = Authenticate(binding_, context_, rpc_);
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
    // Only a stream that reports its failures waits for the disk.
    if (!status.ok()) {
      const std::unique_ptr<Message> response(binding_.method.response_prototype->New());
      binding_.method.report_failure(status, *response);
      // Only a huge message can fail.
      Serialize(*response, reply.bytes).IgnoreError();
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
  // gRPC's reference.
  std::shared_ptr<CallStream> self_;
  // These four belong to the one call that is being read or run.
  Rpc rpc_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer answer_;
  absl::Status status_;

  std::mutex mutex_;
  std::deque<Reply> replies_;
  size_t waiting_bytes_ = 0;
  // From asking for a request until its call has run, and until the request has come.
  bool has_call_in_progress_ = false;
  bool is_reading_ = false;
  // Reads that gRPC has yet to be told of, which Finish must not overtake.
  std::atomic<int> starting_reads_ = 0;
  Drain::Clock::time_point last_use_ = Drain::Clock::now();
  bool is_writing_ = false;
  // A write has failed, so the client is gone.
  bool is_broken_ = false;
  // The stream's status, once no more calls will be read.
  std::optional<absl::Status> final_status_;
};

}  // namespace

grpc::ServerUnaryReactor* StartUnaryCall(const MethodBinding& binding,
                                         grpc::CallbackServerContext& context,
                                         grpc::ByteBuffer& request, grpc::ByteBuffer& reply) {
  return new UnaryCall(binding, context, request, reply);
}

grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* StartCallStream(
    const MethodBinding& binding, grpc::CallbackServerContext& context) {
  const auto stream = std::make_shared<CallStream>(binding, context);
  stream->Start();
  return stream.get();
}

}  // namespace partita
