#include "server/rpc/call_messages.h"

#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "tensor/errors.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

using google::protobuf::Message;

// A reader that ends early when memory runs out, since a request may grow a hundredfold when it is
// parsed.
class BoundedReader final : public grpc::ProtoBufferReader {
 public:
  using ProtoBufferReader::ProtoBufferReader;

  bool Next(const void** data, int* size) override {
    return !HeapGuard::IsAlarmed() && ProtoBufferReader::Next(data, size);
  }
};

// Empties `bytes`.
absl::Status ParseRequest(grpc::ByteBuffer& bytes, Message& request) {
  bool is_parsed = false;
  if (BoundedReader reader(&bytes); reader.status().ok())
    is_parsed = request.ParseFromZeroCopyStream(&reader);
  bytes.Clear();
  RETURN_IF_ERROR(HeapGuard::Check());
  if (is_parsed) return absl::OkStatus();
  return InvalidArgument("the request is not a ", request.GetTypeName(),
                         ", or is nested more than 100 deep");
}

}  // namespace

bool IsNeverShed(const Method& method, grpc::ByteBuffer& request) {
  // Requests that are exempt from shedding are small, and this runs on a thread that must not
  // block.
  constexpr size_t kMaxBytes = 1 << 20;
  if (method.is_never_shed == nullptr || !request.Valid() || request.Length() > kMaxBytes)
    return false;
  grpc::ProtoBufferReader reader(&request);
  google::protobuf::io::CodedInputStream stream(&reader);
  return method.is_never_shed(stream);
}

absl::Status SerializeReply(const Message& message, grpc::ByteBuffer& bytes) {
  bool owns_buffer = false;
  bytes.Clear();
  if (grpc::SerializationTraits<Message>::Serialize(message, &bytes, &owns_buffer).ok())
    return absl::OkStatus();
  return ResourceExhausted("the reply is too large to send");
}

absl::Status CallMessages::Answer(Rpc& rpc, grpc::ByteBuffer& request_bytes,
                                  grpc::ByteBuffer& reply_bytes) {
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

absl::Status CallMessages::Resume(Rpc& rpc, grpc::ByteBuffer& reply_bytes) {
  const std::optional<Continuation> continuation = std::exchange(rpc.continuation, std::nullopt);
  rpc.allows_continuation = false;
  return RunAndSerialize(rpc, reply_bytes, continuation->finish);
}

absl::Status CallMessages::AnswerHere(Rpc& rpc, grpc::ByteBuffer& request_bytes,
                                      grpc::ByteBuffer& reply_bytes) {
  return RunAndSerialize(rpc, reply_bytes, [&]() -> absl::Status {
    request_.reset(binding_.method.request_prototype->New());
    response_.reset(binding_.method.response_prototype->New());
    RETURN_IF_ERROR(ParseRequest(request_bytes, *request_));
    return binding_.method.handle(rpc, *request_, *response_);
  });
}

absl::Status CallMessages::RunAndSerialize(Rpc& rpc, grpc::ByteBuffer& reply_bytes,
                                           absl::FunctionRef<absl::Status()> handle) {
  absl::Status status = binding_.guard.RunWithinLimits(rpc, [&]() -> absl::Status {
    RETURN_IF_ERROR(handle());
    return rpc.continuation ? absl::OkStatus() : SerializeReply(*response_, reply_bytes);
  });
  if (!rpc.continuation) {
    request_.reset();
    response_.reset();
  }
  return status;
}

}  // namespace partita
