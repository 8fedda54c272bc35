#include "server/rpc/peers/forwarder.h"

#include <future>

#include "absl/cleanup/cleanup.h"
#include "grpcpp/channel.h"
#include "grpcpp/generic/generic_stub_callback.h"
#include "server/cluster/backoff.h"

namespace partita {
namespace {

using std::chrono::milliseconds;

// Each forwarded call holds a thread while it waits. The other threads are left for the calls that
// replicas forward here, or two replicas could deadlock.
constexpr int kMaxInFlight = 2 * Admission::kMaxThreads;
constexpr milliseconds kCancellationPoll(10);
constexpr milliseconds kLongestPause(100);

}  // namespace

Forwarder::Forwarder(Cluster& cluster, RequestPipeline& pipeline)
    : cluster_(cluster), pipeline_(pipeline) {
  cluster_.membership().Observe([this] { DropChannels(); });
}

Forwarder::~Forwarder() {
  cluster_.membership().Observe([] {});
}

absl::Status Forwarder::Answer(Rpc& rpc, absl::FunctionRef<absl::Status()> here,
                               const RawCall& call) {
  for (Backoff backoff(cluster_.settings(), kLongestPause);; backoff.Pause()) {
    const Redirect& redirect = rpc.redirect.emplace();
    absl::Status status = here();
    if (redirect.owner == 0) return status;
    const Attempt attempt = Forward(rpc, redirect.owner, call);
    if (attempt.may_have_run) ++forwarded_;
    if (attempt.may_have_run || !absl::IsUnavailable(attempt.status)) return attempt.status;
    cluster_.router().InvalidateRoutes(redirect.groups);
    RETURN_IF_ERROR(rpc.cancellation().Check());
    if (backoff.IsLate()) {
      return Error(absl::StatusCode::kUnavailable, status.message(),
                   ", which has not taken the call: ", attempt.status.message());
    }
  }
}

bool Forwarder::IsStaying(int64_t replica) const {
  const std::shared_ptr<const Replicas> live = cluster_.membership().live();
  const Replica* found = live->Find(replica);
  return found != nullptr && !found->is_leaving;
}

void Forwarder::DropChannels() {
  const std::lock_guard lock(mutex_);
  std::erase_if(channels_,
                [&](const auto& peer_channel) { return !IsStaying(peer_channel.first); });
}

absl::StatusOr<std::shared_ptr<PeerChannel>> Forwarder::ChannelTo(const Replica& replica) {
  const std::lock_guard lock(mutex_);
  if (is_closed_) return absl::CancelledError("the daemon is shutting down");
  if (in_flight_ >= kMaxInFlight) {
    return ResourceExhausted("the daemon is overloaded: it is forwarding ", kMaxInFlight,
                             " calls. The call did not start; try again later");
  }
  ++in_flight_;
  if (const auto kept = channels_.find(replica.id); kept != channels_.end()) return kept->second;
  auto peer_channel =
      std::make_shared<PeerChannel>(replica, *pipeline_.loop(), pipeline_.connections());
  if (IsStaying(replica.id)) channels_[replica.id] = peer_channel;
  return peer_channel;
}

Forwarder::Attempt Forwarder::Forward(const Rpc& rpc, int64_t owner, const RawCall& call) {
  const std::shared_ptr<const Replicas> live = cluster_.membership().live();
  const Replica* replica = live->Find(owner);
  if (replica == nullptr) return {.status = absl::UnavailableError("it has gone")};
  absl::StatusOr<std::shared_ptr<PeerChannel>> peer_channel = ChannelTo(*replica);
  if (!peer_channel.ok()) return {.status = peer_channel.status()};
  const absl::Cleanup finish = [&] {
    peer_channel->reset();
    const std::lock_guard lock(mutex_);
    if (--in_flight_ == 0) idle_.notify_all();
  };
  absl::StatusOr<std::shared_ptr<grpc::Channel>> channel = (*peer_channel)->Open();
  if (channel.ok()) return Call(rpc, *replica, *std::move(channel), call);
  return {.status = Error(absl::StatusCode::kUnavailable, "cannot connect to ",
                          replica->peer_address, ": ", channel.status().message())};
}

Forwarder::Attempt Forwarder::Call(const Rpc& rpc, const Replica& owner,
                                   std::shared_ptr<grpc::Channel> channel,
                                   const RawCall& call) const {
  const absl::StatusOr<grpc::ByteBuffer> request = call.request();
  if (!request.ok()) return {.status = request.status()};
  grpc::ClientContext context;
  context.set_deadline(rpc.deadline);
  context.AddMetadata(kClientHeader, rpc.peer);
  if (rpc.caller->has_token()) context.AddMetadata(kAuthorizationHeader, rpc.authorization);
  const auto promise = std::make_shared<std::promise<grpc::Status>>();
  std::future<grpc::Status> future = promise->get_future();
  grpc::GenericStubCallback(std::move(channel))
      .UnaryCall(&context, call.path, {}, &*request, &call.reply,
                 [promise](grpc::Status status) { promise->set_value(std::move(status)); });
  const Membership& membership = cluster_.membership();
  while (future.wait_for(kCancellationPoll) == std::future_status::timeout) {
    // A frozen owner keeps its connections open.
    const bool is_lost =
        membership.live()->Find(owner.id) == nullptr || !membership.CheckContact().ok();
    if (is_lost || rpc.cancellation().ShouldStop()) context.TryCancel();
  }
  const grpc::Status status = future.get();
  const auto& trailers = context.GetServerTrailingMetadata();
  if (const auto outcome = trailers.find(kOutcomeTrailer); outcome != trailers.end()) {
    return {.status = {static_cast<absl::StatusCode>(status.error_code()), status.error_message()},
            .may_have_run = outcome->second != kDeclined};
  }
  absl::Status failure = rpc.cancellation().Check();
  if (status.error_code() == grpc::DEADLINE_EXCEEDED)
    failure = absl::DeadlineExceededError("the call ran past its deadline");
  const absl::Status contact = membership.CheckContact();
  failure.Update(Error(absl::StatusCode::kUnavailable, "the replica ", owner.name, " was lost (",
                       contact.ok() ? status.error_message() : std::string(contact.message()),
                       ") while it had the call, which may or may not have been applied. With a "
                       "request id, it is safe to send again"));
  return {.status = failure, .may_have_run = true};
}

void Forwarder::Close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  idle_.wait(lock, [&] { return in_flight_ == 0; });
  channels_.clear();
}

}  // namespace partita
