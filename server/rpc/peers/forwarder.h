#ifndef PARTITA_SERVER_RPC_PEERS_FORWARDER_H_
#define PARTITA_SERVER_RPC_PEERS_FORWARDER_H_

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "server/cluster/cluster.h"
#include "server/rpc/peers/peer_channel.h"
#include "server/rpc/request_pipeline.h"

namespace grpc {
class ByteBuffer;
}

namespace partita {

// A forwarded request carries its client's address and `authorization` in these headers. The second
// is binary, since HTTP allows bytes that would make gRPC abort.
inline constexpr char kClientHeader[] = "partita-client";
inline constexpr char kAuthorizationHeader[] = "partita-authorization-bin";
// The reply has this trailer, which says whether the request ran. A status without it comes from
// gRPC itself.
inline constexpr char kOutcomeTrailer[] = "partita-outcome";
inline constexpr char kAnswered[] = "answered";
inline constexpr char kDeclined[] = "declined";

// Forwards requests to the replicas that own their containers. A request makes one hop: a replica
// that cannot answer it declines, and the first replica looks up the owner again. Thread-safe.
class Forwarder {
 public:
  // A call in serialized form.
  struct RawCall {
    const std::string& path;
    // Called only if the request has to go elsewhere.
    absl::FunctionRef<absl::StatusOr<grpc::ByteBuffer>()> request;
    grpc::ByteBuffer& reply;
  };

  Forwarder(Cluster& cluster, RequestPipeline& pipeline);
  Forwarder(const Forwarder&) = delete;
  Forwarder& operator=(const Forwarder&) = delete;
  ~Forwarder();

  // Runs `here`, perhaps more than once, and forwards the request if that redirects it. The request
  // goes with the caller's token and deadline, and is never sent again once it may have run.
  absl::Status Answer(Rpc& rpc, absl::FunctionRef<absl::Status()> here, const RawCall& call);

  // Waits for the requests in flight, which must have been cancelled, and closes the channels.
  void Close();

  int64_t forwarded() const { return forwarded_; }

 private:
  struct Attempt {
    absl::Status status;
    // If this is false, the status says why the request did not run.
    bool may_have_run = false;
  };

  absl::StatusOr<std::shared_ptr<PeerChannel>> ChannelTo(const Replica& replica);
  // Whether a channel to the replica is kept between calls. A replica that is leaving waits for its
  // peers' channels to close.
  bool IsStaying(int64_t replica) const;
  void DropChannels();
  Attempt Forward(const Rpc& rpc, int64_t owner, const RawCall& call);
  Attempt Call(const Rpc& rpc, const Replica& owner, std::shared_ptr<grpc::Channel> channel,
               const RawCall& call) const;

  Cluster& cluster_;
  RequestPipeline& pipeline_;
  std::atomic<int64_t> forwarded_ = 0;

  std::mutex mutex_;
  std::condition_variable idle_;
  int in_flight_ = 0;
  bool is_closed_ = false;
  std::map<int64_t, std::shared_ptr<PeerChannel>> channels_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_PEERS_FORWARDER_H_
