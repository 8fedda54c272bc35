#ifndef PARTITA_SERVER_RPC_REQUEST_PIPELINE_H_
#define PARTITA_SERVER_RPC_REQUEST_PIPELINE_H_

#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "server/device/timings.h"
#include "server/log/log.h"
#include "server/net/connections.h"
#include "server/rpc/guard/admission.h"
#include "server/rpc/guard/authenticator.h"
#include "server/rpc/method.h"
#include "server/rpc/readiness.h"

namespace partita {

// The metrics of one method.
struct MethodUsage {
  // How many requests have ended with each status code.
  std::array<int64_t, static_cast<int>(absl::StatusCode::kUnauthenticated) + 1> outcomes{};
  // The time from arrival to reply, for the requests whose handler started.
  Timings latency;
  Timings queue_time;
};

// The steps that every request goes through, over gRPC or HTTP: it is authenticated, queued, run
// within its limits, counted and logged. Thread-safe.
class RequestPipeline {
 public:
  struct Limits {
    Connections::Limits connections;
    Admission::Limits admission;
    size_t message_bytes = 0;
    // These two do not apply to administrators' methods. A time of zero means no limit.
    size_t call_bytes = 0;
    std::chrono::milliseconds call_time{0};
  };

  // Applies the pipeline to the requests for one method. A transport calls Authenticate, Submit,
  // RunWithinLimits and Record, in that order.
  class MethodGuard {
   public:
    MethodGuard(RequestPipeline& pipeline, std::string name, Access access)
        : pipeline_(pipeline), name_(std::move(name)), access_(access) {}

    RequestPipeline& pipeline() const { return pipeline_; }

    // Starts a request: sets the Rpc's caller, and checks its role. Rpc::peer must be set.
    absl::Status Authenticate(Rpc& rpc, std::string_view authorization) const;
    // Queues the request; see Admission::Job. `body` must run the handler through RunWithinLimits.
    void Submit(Rpc& rpc, size_t bytes, Task body,
                absl::AnyInvocable<void(absl::Status)> then) const;
    // Runs a handler within the limits of one call. If a library throws, unwinding has undone the
    // call, so the daemon can go on.
    absl::Status RunWithinLimits(Rpc& rpc, absl::FunctionRef<absl::Status()> handler) const;
    // Counts and logs a finished request, whether or not it was authenticated.
    void Record(const RequestInfo& info, const absl::Status& outcome);

    MethodUsage usage() const;

   private:
    RequestPipeline& pipeline_;
    const std::string name_;
    const Access access_;
    mutable std::mutex mutex_;
    MethodUsage usage_;
  };

  RequestPipeline(std::shared_ptr<EventLoop> loop, const Authenticator& authenticator,
                  Readiness& readiness, const Limits& limits);

  // Returns the guard with this name, and creates it if need be. Call it only before the server
  // accepts requests.
  MethodGuard& GuardOf(const std::string& name, Access access);
  const std::map<std::string, MethodGuard>& guards() const { return guards_; }

  const std::shared_ptr<EventLoop>& loop() const { return loop_; }
  const Authenticator& authenticator() const { return authenticator_; }
  const Limits& limits() const { return limits_; }
  const std::shared_ptr<Connections>& connections() const { return connections_; }
  const Admission& admission() const { return admission_; }
  Readiness& readiness() const { return readiness_; }

  // See Admission::ReserveReply.
  Admission::ReplyReservation ReserveReply(const RequestInfo& info, size_t bytes) {
    return admission_.ReserveReply(info.queue_name, bytes);
  }

 private:
  const std::shared_ptr<EventLoop> loop_;
  const Authenticator& authenticator_;
  Readiness& readiness_;
  // The caller of public methods, whose one scope covers nothing.
  const std::shared_ptr<const Caller> public_caller_ = std::make_shared<const Caller>(
      "", /*has_token=*/false, Role::kCall, std::vector<Scope>(1), nullptr);
  const Limits limits_;
  const std::shared_ptr<Connections> connections_;
  Admission admission_;
  std::map<std::string, MethodGuard> guards_;
  RateLimitedLog refusal_log_;
  RateLimitedLog limit_log_;
};

// Calls `then` with a call's final status, once the commits that the call made or saw are durable.
template <typename Then>
void WhenStored(PendingFlush taken, absl::Status outcome, Then then) {
  // These are moved out first, since `then` may delete the call that they came from.
  const PendingFlush pending_flush = std::move(taken);
  const absl::Status status = std::move(outcome);
  if (pending_flush == nullptr) {
    then(status);
    return;
  }
  pending_flush->WhenOver([status, then = std::move(then)](const absl::Status& stored) {
    then(stored.ok() ? status : stored);
  });
}

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_REQUEST_PIPELINE_H_
