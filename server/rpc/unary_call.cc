#include "server/rpc/call_messages.h"
#include "server/rpc/call_metadata.h"
#include "server/rpc/reactors.h"

namespace partita {
namespace {

// The reactor of a call that has one request and one reply.
class UnaryCall final : public grpc::ServerUnaryReactor {
 public:
  UnaryCall(const MethodBinding& binding, grpc::CallbackServerContext& context,
            grpc::ByteBuffer& request, grpc::ByteBuffer& reply)
      : binding_(binding), pipeline_(binding.guard.pipeline()), context_(context), reply_(reply) {
    ReadClientInfo(pipeline_, context, rpc_);
    status_ = AuthenticateCall(binding_, context, rpc_);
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

}  // namespace

grpc::ServerUnaryReactor* StartUnaryCall(const MethodBinding& binding,
                                         grpc::CallbackServerContext& context,
                                         grpc::ByteBuffer& request, grpc::ByteBuffer& reply) {
  return new UnaryCall(binding, context, request, reply);
}

}  // namespace partita
