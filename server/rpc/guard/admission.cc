#include "server/rpc/guard/admission.h"

#include "tensor/errors.h"

namespace partita {
namespace {

constexpr std::chrono::milliseconds kSweepPeriod(20);
// A smaller reply takes little more than its call does anyway.
constexpr size_t kLeastChargedBytes = 16 << 10;

template <typename... Parts>
absl::Status Overloaded(const Parts&... cause) {
  return ResourceExhausted("the daemon is overloaded: ", cause...,
                           ". The call did not start; try again later");
}

}  // namespace

thread_local Admission* Admission::own_admission = nullptr;
thread_local Admission::Ticket* Admission::own_ticket = nullptr;

bool Admission::HasPlace(const Lane& lane) const {
  return lane.running < limits_.running && lane.reply_bytes <= limits_.bytes &&
         std::ssize(lane.started) < std::max(kMaxThreads, limits_.running);
}

absl::Status Admission::CheckRoom(const Lane& lane, size_t bytes, Clock::time_point now) const {
  const size_t held = lane.request_bytes + lane.reply_bytes;
  if (held > 0 && held + bytes > limits_.bytes)
    return Overloaded("this caller has ", held >> 20, " MiB of requests and unread replies");
  if (HasPlace(lane)) return absl::OkStatus();
  if (std::ssize(lane.queued) >= limits_.queued)
    return Overloaded("this caller has --max_queued_calls waiting");
  // One that came now would most likely wait in vain.
  if (!lane.queued.empty() && now - lane.queued.front().arrival > limits_.wait / 2)
    return Overloaded("this caller's calls have waited half of --max_queue_time");
  return absl::OkStatus();
}

void Admission::Submit(const std::string& caller, Job job) {
  const Clock::time_point now = Clock::now();
  std::unique_lock lock(mutex_);
  const Lanes::iterator lane = lanes_.try_emplace(caller).first;
  absl::Status refusal =
      job.may_be_shed ? CheckRoom(lane->second, job.bytes, now) : absl::OkStatus();
  if (!refusal.ok()) {
    ++shed_;
    lock.unlock();
    job.then(std::move(refusal));
    return;
  }
  lane->second.request_bytes += job.bytes;
  lane->second.queued.push_back({.job = std::move(job), .arrival = now, .lane = lane});
  Advance(lane);
}

void Admission::Advance(Lanes::iterator named) {
  Lane& lane = named->second;
  while (!lane.queued.empty() && HasPlace(lane)) {
    const auto ticket = lane.queued.begin();
    lane.started.splice(lane.started.end(), lane.queued, ticket);
    ++lane.running;
    loop_.PostCall([this, ticket] { Run(*ticket); }, [this, ticket] { Finish(ticket); });
  }
  if (!lane.queued.empty()) ScheduleSweep();
  if (lane.queued.empty() && lane.started.empty() && lane.reply_bytes == 0) lanes_.erase(named);
}

void Admission::Run(Ticket& ticket) {
  own_admission = this;
  own_ticket = &ticket;
  ticket.job.body();
  own_ticket = nullptr;
}

void Admission::Finish(Tickets::iterator ticket) {
  Job job = std::move(ticket->job);
  {
    const std::lock_guard lock(mutex_);
    const Lanes::iterator lane = ticket->lane;
    if (!ticket->is_waiting) --lane->second.running;
    lane->second.request_bytes -= job.bytes;
    lane->second.started.erase(ticket);
    Advance(lane);
  }
  job.then(absl::OkStatus());
}

void Admission::NoteWaiting() {
  EventLoop::NoteWaiting();
  if (own_ticket == nullptr || std::exchange(own_ticket->is_waiting, true)) return;
  const std::lock_guard lock(own_admission->mutex_);
  --own_ticket->lane->second.running;
  own_admission->Advance(own_ticket->lane);
}

Admission::Charge Admission::HoldReply(const std::string& caller, size_t bytes) {
  if (bytes < kLeastChargedBytes) return nullptr;
  std::unique_lock lock(mutex_);
  const Lanes::iterator lane = lanes_.try_emplace(caller).first;
  lane->second.reply_bytes += bytes;
  lock.unlock();
  return {nullptr, [this, lane, bytes](void* /*nothing*/) {
            const std::lock_guard again(mutex_);
            lane->second.reply_bytes -= bytes;
            Advance(lane);
          }};
}

void Admission::ScheduleSweep() {
  if (!std::exchange(will_sweep_, true)) loop_.poller().After(kSweepPeriod, [this] { Sweep(); });
}

// Answers the queued calls that have waited too long, or that nobody waits for any more.
void Admission::Sweep() {
  std::vector<std::pair<Job, absl::Status>> dropped;
  std::unique_lock lock(mutex_);
  will_sweep_ = false;
  const Clock::time_point cutoff = Clock::now() - limits_.wait;
  for (auto next = lanes_.begin(); next != lanes_.end();) {
    const auto lane = next++;
    Tickets& queued = lane->second.queued;
    for (auto ticket = queued.begin(); ticket != queued.end();) {
      if (!ticket->job.may_be_shed) {
        ++ticket;
        continue;
      }
      absl::Status verdict = ticket->job.cancellation->Check();
      if (verdict.ok() && ticket->arrival < cutoff) {
        verdict = Overloaded("the call has waited for --max_queue_time");
        ++shed_;
      }
      if (verdict.ok()) {
        ++ticket;
        continue;
      }
      lane->second.request_bytes -= ticket->job.bytes;
      dropped.emplace_back(std::move(ticket->job), std::move(verdict));
      ticket = queued.erase(ticket);
    }
    Advance(lane);
  }
  lock.unlock();
  for (auto& [job, verdict] : dropped) job.then(std::move(verdict));
}

Admission::Counts Admission::counts() const {
  const std::lock_guard lock(mutex_);
  Counts counts{.shed = shed_};
  for (const auto& [caller, lane] : lanes_) {
    counts.running += std::ssize(lane.started);
    counts.queued += std::ssize(lane.queued);
  }
  return counts;
}

}  // namespace partita
