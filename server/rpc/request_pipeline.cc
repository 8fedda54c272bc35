#include "server/rpc/request_pipeline.h"

#include <optional>

#include "tensor/call_budget.h"
#include "tensor/heap_guard.h"
#include "tensor/interrupt.h"

namespace partita {

using Clock = std::chrono::steady_clock;

RequestPipeline::RequestPipeline(std::shared_ptr<EventLoop> loop,
                                 const Authenticator& authenticator, Readiness& readiness,
                                 const Limits& limits)
    : loop_(std::move(loop)),
      authenticator_(authenticator),
      readiness_(readiness),
      limits_(limits),
      connections_(std::make_shared<Connections>(limits.connections)),
      admission_(*loop_, limits.admission) {}

RequestPipeline::MethodGuard& RequestPipeline::GuardOf(const std::string& name, Access access) {
  return guards_.try_emplace(name, *this, name, access).first->second;
}

absl::Status RequestPipeline::MethodGuard::Authenticate(Rpc& rpc,
                                                        std::string_view authorization) const {
  rpc.arrival = Clock::now();
  rpc.start.reset();
  rpc.failure_in_body = absl::OkStatus();
  rpc.caller = access_.is_public ? pipeline_.public_caller_ : nullptr;
  // Callers with no token get a queue for each address. No caller's name has a slash, so these
  // cannot clash.
  rpc.queue_name = absl::StrCat("/", rpc.peer, access_.is_public ? "/public" : "");
  if (access_.is_public) return absl::OkStatus();
  ASSIGN_OR_RETURN(rpc.caller, pipeline_.authenticator_.Authenticate(authorization));
  rpc.authorization = authorization;
  if (rpc.caller->has_token()) rpc.queue_name = rpc.caller->name();
  return rpc.caller->Require(access_.role);
}

void RequestPipeline::MethodGuard::Submit(Rpc& rpc, size_t bytes, Task body,
                                          absl::AnyInvocable<void(absl::Status)> then) const {
  constexpr size_t kMaxPublicBytes = 4096;
  if (access_.is_public && bytes > kMaxPublicBytes)
    return then(ResourceExhausted("this method takes at most ", kMaxPublicBytes, " bytes"));
  rpc.arrival = Clock::now();
  // In a queue of its own, the request neither waits behind the caller's calls nor fills their
  // queue.
  if (rpc.is_never_shed) rpc.queue_name += "/never-shed";
  if (access_.role != Role::kAdmin && pipeline_.limits_.call_time.count() > 0) {
    rpc.limited.emplace().set_parents(&rpc.client, &rpc.client);
    rpc.limited->LimitTo(pipeline_.limits_.call_time);
  }
  pipeline_.admission_.Submit(rpc.queue_name, {.bytes = bytes,
                                               .cancellation = &rpc.cancellation(),
                                               .may_be_shed = !rpc.is_never_shed,
                                               .body = std::move(body),
                                               .then = std::move(then)});
}

absl::Status RequestPipeline::MethodGuard::RunWithinLimits(
    Rpc& rpc, absl::FunctionRef<absl::Status()> handler) const {
  const bool has_memory = HeapGuard::Reset();
  if (!rpc.start) {
    if (!has_memory && !access_.is_allowed_when_out_of_memory) return HeapGuard::Exhausted();
    // Its caller may have left while it was queued.
    if (!rpc.is_never_shed) RETURN_IF_ERROR(rpc.cancellation().Check());
    rpc.start = Clock::now();
  }
  std::optional<CallBudget> budget;
  if (access_.role != Role::kAdmin) budget.emplace(pipeline_.limits_.call_bytes);
  // Compiling runs kernels too, to fold constants.
  const Interrupt::Scope interrupt(&rpc.cancellation());
  try {
    return handler();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the daemon ran out of memory");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

void RequestPipeline::MethodGuard::Record(const RequestInfo& info, const absl::Status& outcome) {
  const absl::Status& status = outcome.ok() ? info.failure_in_body : outcome;
  const Clock::time_point now = Clock::now();
  {
    const std::lock_guard lock(mutex_);
    ++usage_.outcomes[static_cast<int>(status.code())];
    if (info.start) {
      usage_.latency.Add(now - info.arrival);
      usage_.queue_time.Add(*info.start - info.arrival);
    }
  }
  if (status.ok() && access_.role != Role::kAdmin) return;
  // The status's message is not logged, since it may hold a caller's data.
  LogFields fields = {{"method", name_},
                      {"caller", info.caller != nullptr ? info.caller->name() : ""},
                      {"peer", info.peer},
                      {"status", absl::StatusCodeToString(status.code())}};
  if (access_.role == Role::kAdmin && info.start) {
    LogInfo("an administrator's request", fields);
  } else if (absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status)) {
    pipeline_.refusal_log_.Warn("refused a request", std::move(fields));
  } else if (absl::IsResourceExhausted(status)) {
    pipeline_.limit_log_.Warn("a request met a limit", std::move(fields));
  }
}

MethodUsage RequestPipeline::MethodGuard::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

}  // namespace partita
