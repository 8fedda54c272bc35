#include "server/rpc/guard/admission.h"

#include "tensor/errors.h"

namespace partita {
namespace {

constexpr std::chrono::milliseconds kSweepPeriod(20);
// Smaller replies are not counted, since they take little more memory than their call does anyway.
constexpr size_t kMinReservedBytes = 16 << 10;

template <typename... Parts>
absl::Status Overloaded(const Parts&... cause) {
  return ResourceExhausted("the daemon is overloaded: ", cause...,
                           ". The call did not start; try again later");
}

}  // namespace

thread_local Admission* Admission::current_admission = nullptr;
thread_local Admission::Entry* Admission::current_entry = nullptr;

bool Admission::CanStart(const CallerQueue& queue) const {
  return queue.running < limits_.running && queue.reply_bytes <= limits_.bytes &&
         std::ssize(queue.started) < std::max(kMaxThreads, limits_.running);
}

absl::Status Admission::CheckRoom(const CallerQueue& queue, size_t bytes,
                                  Clock::time_point now) const {
  const size_t held = queue.request_bytes + queue.reply_bytes;
  if (held > 0 && held + bytes > limits_.bytes)
    return Overloaded("this caller has ", held >> 20, " MiB of requests and unread replies");
  if (CanStart(queue)) return absl::OkStatus();
  if (std::ssize(queue.queued) >= limits_.queued)
    return Overloaded("this caller has --max_queued_calls waiting");
  // A call that joined the queue now would most likely time out in it.
  if (!queue.queued.empty() && now - queue.queued.front().arrival > limits_.wait / 2)
    return Overloaded("this caller's calls have waited half of --max_queue_time");
  return absl::OkStatus();
}

void Admission::Submit(const std::string& caller, Job job) {
  const Clock::time_point now = Clock::now();
  std::unique_lock lock(mutex_);
  const CallerQueues::iterator queue = queues_.try_emplace(caller).first;
  absl::Status refusal =
      job.may_be_shed ? CheckRoom(queue->second, job.bytes, now) : absl::OkStatus();
  if (!refusal.ok()) {
    ++shed_;
    lock.unlock();
    job.then(std::move(refusal));
    return;
  }
  queue->second.request_bytes += job.bytes;
  queue->second.queued.push_back({.job = std::move(job), .arrival = now, .queue = queue});
  Advance(queue);
}

void Admission::Advance(CallerQueues::iterator named) {
  CallerQueue& queue = named->second;
  while (!queue.queued.empty() && CanStart(queue)) {
    const auto entry = queue.queued.begin();
    queue.started.splice(queue.started.end(), queue.queued, entry);
    ++queue.running;
    loop_.PostCall([this, entry] { Run(*entry); }, [this, entry] { Finish(entry); });
  }
  if (!queue.queued.empty()) ScheduleSweep();
  if (queue.queued.empty() && queue.started.empty() && queue.reply_bytes == 0) queues_.erase(named);
}

void Admission::Run(Entry& entry) {
  current_admission = this;
  current_entry = &entry;
  entry.job.body();
  current_entry = nullptr;
}

void Admission::Finish(Entries::iterator entry) {
  Job job = std::move(entry->job);
  {
    const std::lock_guard lock(mutex_);
    const CallerQueues::iterator queue = entry->queue;
    if (!entry->is_waiting) --queue->second.running;
    queue->second.request_bytes -= job.bytes;
    queue->second.started.erase(entry);
    Advance(queue);
  }
  job.then(absl::OkStatus());
}

void Admission::NoteWaiting() {
  EventLoop::NoteWaiting();
  if (current_entry == nullptr || std::exchange(current_entry->is_waiting, true)) return;
  const std::lock_guard lock(current_admission->mutex_);
  --current_entry->queue->second.running;
  current_admission->Advance(current_entry->queue);
}

Admission::ReplyReservation Admission::ReserveReply(const std::string& caller, size_t bytes) {
  if (bytes < kMinReservedBytes) return nullptr;
  std::unique_lock lock(mutex_);
  const CallerQueues::iterator queue = queues_.try_emplace(caller).first;
  queue->second.reply_bytes += bytes;
  lock.unlock();
  return {nullptr, [this, queue, bytes](void* /*nothing*/) {
            const std::lock_guard again(mutex_);
            queue->second.reply_bytes -= bytes;
            Advance(queue);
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
  for (auto next = queues_.begin(); next != queues_.end();) {
    const auto queue = next++;
    Entries& queued = queue->second.queued;
    for (auto entry = queued.begin(); entry != queued.end();) {
      if (!entry->job.may_be_shed) {
        ++entry;
        continue;
      }
      absl::Status verdict = entry->job.cancellation->Check();
      if (verdict.ok() && entry->arrival < cutoff) {
        verdict = Overloaded("the call has waited for --max_queue_time");
        ++shed_;
      }
      if (verdict.ok()) {
        ++entry;
        continue;
      }
      queue->second.request_bytes -= entry->job.bytes;
      dropped.emplace_back(std::move(entry->job), std::move(verdict));
      entry = queued.erase(entry);
    }
    Advance(queue);
  }
  lock.unlock();
  for (auto& [job, verdict] : dropped) job.then(std::move(verdict));
}

Admission::Counts Admission::counts() const {
  const std::lock_guard lock(mutex_);
  Counts counts{.shed = shed_};
  for (const auto& [caller, queue] : queues_) {
    counts.running += std::ssize(queue.started);
    counts.queued += std::ssize(queue.queued);
  }
  return counts;
}

}  // namespace partita
