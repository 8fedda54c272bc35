#ifndef PARTITA_SERVER_RPC_CALL_MESSAGES_H_
#define PARTITA_SERVER_RPC_CALL_MESSAGES_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "grpcpp/support/byte_buffer.h"
#include "server/rpc/method_binding.h"

namespace partita {

// Applies the method's `is_never_shed` filter to a request that has not been parsed.
bool IsNeverShed(const Method& method, grpc::ByteBuffer& request);

// Replaces the contents of `bytes`. Cord fields share their memory with it, here and in parsing.
absl::Status SerializeReply(const google::protobuf::Message& message, grpc::ByteBuffer& bytes);

// Parses a call's request, runs its handler and serializes its response. It owns the two messages
// meanwhile, also while the call is paused. Its methods run on the call's thread, and may block.
class CallMessages {
 public:
  explicit CallMessages(const MethodBinding& binding) : binding_(binding) {}

  // Empties `request_bytes`. The call is forwarded if another replica owns its state.
  absl::Status Answer(Rpc& rpc, grpc::ByteBuffer& request_bytes, grpc::ByteBuffer& reply_bytes);
  // Finishes a call that Answer has left with a continuation.
  absl::Status Resume(Rpc& rpc, grpc::ByteBuffer& reply_bytes);

 private:
  absl::Status AnswerHere(Rpc& rpc, grpc::ByteBuffer& request_bytes, grpc::ByteBuffer& reply_bytes);
  absl::Status RunAndSerialize(Rpc& rpc, grpc::ByteBuffer& reply_bytes,
                               absl::FunctionRef<absl::Status()> handle);

  const MethodBinding& binding_;
  std::unique_ptr<google::protobuf::Message> request_;
  std::unique_ptr<google::protobuf::Message> response_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_CALL_MESSAGES_H_
