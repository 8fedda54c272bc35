#include "server/rpc/peers/rest_relay.h"

#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/support/byte_buffer.h"
#include "peer/peer.pb.h"

namespace partita {
namespace {

using Serializer = grpc::SerializationTraits<google::protobuf::Message>;

class PeerAdapter {
 public:
  explicit PeerAdapter(HttpHandler rest) : rest_(std::move(rest)) {}

  // The REST API checks the model that the path names.
  static absl::Status Authorize(const Caller& /*caller*/, const peer::PostRequest& /*any*/) {
    return absl::OkStatus();
  }

  absl::Status Post(Rpc& rpc, peer::PostRequest& request, peer::PostResponse& response) {
    // The REST API's handlers cannot pause.
    rpc.allows_continuation = false;
    HttpResponse answer;
    RETURN_IF_ERROR(rest_(
        rpc, {.method = "POST", .path = request.path(), .body = std::move(*request.mutable_body())},
        answer));
    response.set_body(std::move(answer.body));
    return absl::OkStatus();
  }

 private:
  const HttpHandler rest_;
};

absl::StatusOr<grpc::ByteBuffer> Wrap(const HttpRequest& request) {
  peer::PostRequest message;
  message.set_path(request.path);
  message.set_body(request.body);
  grpc::ByteBuffer bytes;
  if (bool owns_buffer = false; Serializer::Serialize(message, &bytes, &owns_buffer).ok())
    return bytes;
  return ResourceExhausted("the request is too large to forward");
}

}  // namespace

HttpHandler WithForwarding(HttpHandler rest, Forwarder& forwarder) {
  return [rest = std::move(rest), &forwarder, path = std::string("/partita.peer.Peer/Post")](
             Rpc& rpc, const HttpRequest& request, HttpResponse& response) -> absl::Status {
    grpc::ByteBuffer reply;
    RETURN_IF_ERROR(
        forwarder.Answer(rpc, [&] { return rest(rpc, request, response); },
                         {.path = path, .request = [&] { return Wrap(request); }, .reply = reply}));
    if (!reply.Valid()) return absl::OkStatus();
    peer::PostResponse message;
    if (!Serializer::Deserialize(&reply, &message).ok())
      return absl::InternalError("another replica's reply is malformed");
    response.body = std::move(*message.mutable_body());
    return absl::OkStatus();
  };
}

Service MakePeerService(HttpHandler rest) {
  return ServiceBuilder("partita.peer.Peer", std::make_shared<PeerAdapter>(std::move(rest)))
      .Add("Post", Role::kCall, &PeerAdapter::Post)
      .Forwardable()
      .Build();
}

}  // namespace partita
