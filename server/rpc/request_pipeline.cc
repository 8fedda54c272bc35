#include "server/rpc/request_pipeline.h"

#include <optional>

#include "tensor/call_budget.h"
#include "tensor/heap_guard.h"
#include "tensor/interrupt.h"

namespace partita {

using Clock = std::chrono::steady_clock;

Intake::Intake(std::shared_ptr<EventLoop> loop, const Gate& gate, Readiness& readiness,
               const Limits& limits)
    : loop_(std::move(loop)),
      gate_(gate),
      readiness_(readiness),
      limits_(limits),
      connections_(std::make_shared<Connections>(limits.connections)),
      admission_(*loop_, limits.admission) {}

Intake::Door& Intake::DoorOf(const std::string& name, Access access) {
  return doors_.try_emplace(name, *this, name, access).first->second;
}

absl::Status Intake::Door::Identify(Rpc& rpc, std::string_view authorization) const {
  rpc.arrival = Clock::now();
  rpc.start.reset();
  rpc.failure_in_body = absl::OkStatus();
  rpc.caller = access_.is_public ? intake_.nobody_ : nullptr;
  // No name has a slash. Callers with no token are told apart by their address.
  rpc.lane = absl::StrCat("/", rpc.peer, access_.is_public ? "/public" : "");
  if (access_.is_public) return absl::OkStatus();
  ASSIGN_OR_RETURN(rpc.caller, intake_.gate_.Identify(authorization));
  rpc.authorization = authorization;
  if (rpc.caller->has_token()) rpc.lane = rpc.caller->name();
  return rpc.caller->Require(access_.role);
}

void Intake::Door::Submit(Rpc& rpc, size_t bytes, Task body,
                          absl::AnyInvocable<void(absl::Status)> then) const {
  constexpr size_t kMaxPublicBytes = 4096;
  if (access_.is_public && bytes > kMaxPublicBytes)
    return then(ResourceExhausted("this method takes at most ", kMaxPublicBytes, " bytes"));
  rpc.arrival = Clock::now();
  // There it neither waits behind the caller's calls nor fills their queue.
  if (rpc.is_never_shed) rpc.lane += "/never-shed";
  if (access_.role != Role::kAdmin && intake_.limits_.call_time.count() > 0) {
    rpc.limited.emplace().set_parents(&rpc.client, &rpc.client);
    rpc.limited->LimitTo(intake_.limits_.call_time);
  }
  intake_.admission_.Submit(rpc.lane, {.bytes = bytes,
                                       .cancellation = &rpc.cancellation(),
                                       .may_be_shed = !rpc.is_never_shed,
                                       .body = std::move(body),
                                       .then = std::move(then)});
}

absl::Status Intake::Door::Limit(Rpc& rpc, absl::FunctionRef<absl::Status()> handler) const {
  const bool has_memory = HeapGuard::Reset();
  if (!rpc.start) {
    if (!has_memory && !access_.is_relief) return HeapGuard::Exhausted();
    // Its caller may have left while it was queued.
    if (!rpc.is_never_shed) RETURN_IF_ERROR(rpc.cancellation().Check());
    rpc.start = Clock::now();
  }
  std::optional<CallBudget> budget;
  if (access_.role != Role::kAdmin) budget.emplace(intake_.limits_.call_bytes);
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

void Intake::Door::Record(const Visit& visit, const absl::Status& outcome) {
  const absl::Status& status = outcome.ok() ? visit.failure_in_body : outcome;
  const Clock::time_point now = Clock::now();
  {
    const std::lock_guard lock(mutex_);
    ++usage_.outcomes[static_cast<int>(status.code())];
    if (visit.start) {
      usage_.latency.Add(now - visit.arrival);
      usage_.queue_time.Add(*visit.start - visit.arrival);
    }
  }
  if (status.ok() && access_.role != Role::kAdmin) return;
  // Other messages than the daemon's own refusals may hold a caller's data.
  LogFields fields = {{"method", name_},
                      {"caller", visit.caller != nullptr ? visit.caller->name() : ""},
                      {"peer", visit.peer},
                      {"status", absl::StatusCodeToString(status.code())}};
  if (access_.role == Role::kAdmin && visit.start) {
    LogNews("an administrator's request", fields);
  } else if (absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status)) {
    intake_.refusals_.Warn("refused a request", std::move(fields));
  } else if (absl::IsResourceExhausted(status)) {
    intake_.shortages_.Warn("a request met a limit", std::move(fields));
  }
}

MethodUsage Intake::Door::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

}  // namespace partita
