#include "server/rpc/call_metadata.h"

#include "server/rpc/grpc_internal/shim.h"
#include "server/rpc/status_message.h"

namespace partita {
namespace {

std::string_view HeaderOf(const grpc::CallbackServerContext& context, const char* name) {
  const auto& headers = context.client_metadata();
  const auto found = headers.find(name);
  return found != headers.end() ? std::string_view(found->second.data(), found->second.size()) : "";
}

}  // namespace

void ReadClientInfo(const RequestPipeline& pipeline, const grpc::CallbackServerContext& context,
                    Rpc& rpc) {
  ClientAddress peer = ParseClientAddress(context.peer());
  rpc.peer = std::move(peer.host);
  rpc.connection = pipeline.connections()->Find(peer.connection_id);
  rpc.deadline = context.deadline();
  if (rpc.deadline != std::chrono::system_clock::time_point::max())
    rpc.client.LimitTo(rpc.deadline - std::chrono::system_clock::now());
}

absl::Status AuthenticateCall(const MethodBinding& binding,
                              const grpc::CallbackServerContext& context, Rpc& rpc) {
  if (binding.is_for_peers) {
    rpc.peer = HeaderOf(context, kClientHeader);
    rpc.redirect = Redirect{.is_forwarded = true};
  }
  // gRPC makes the map of headers only when it is asked for.
  const bool has_tokens = binding.guard.pipeline().authenticator().has_tokens();
  const char* header = binding.is_for_peers ? kAuthorizationHeader : "authorization";
  absl::Status status =
      binding.guard.Authenticate(rpc, has_tokens ? HeaderOf(context, header) : "");
  // Forwarded calls queue apart, since the caller's own queue may be full of calls that are waiting
  // for the replica that sent this one.
  if (binding.is_for_peers) rpc.queue_name += "/forwarded";
  return status;
}

grpc::Status ToGrpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  return {static_cast<grpc::StatusCode>(status.code()),
          FitMessage(status.message(), kMaxStatusBytes)};
}

}  // namespace partita
