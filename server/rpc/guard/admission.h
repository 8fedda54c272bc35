#ifndef PARTITA_SERVER_RPC_GUARD_ADMISSION_H_
#define PARTITA_SERVER_RPC_GUARD_ADMISSION_H_

#include <chrono>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "kernels/framework/cancellation.h"
#include "server/net/event_loop.h"

namespace partita {

// Admission control. It gives each caller a share of the event loop and a queue of its own, and
// sheds the load that does not fit. So a caller's flood delays only that caller, and the threads
// that read and refuse requests never compete with hundreds that compute. Thread-safe.
class Admission {
 public:
  // Each limit applies to one caller.
  struct Limits {
    // Calls that wait for a lock or for a batch do not count as running.
    int running = 16;
    int queued = 1024;
    // The bytes of the caller's unfinished requests and unread replies.
    size_t bytes = size_t{1} << 30;
    std::chrono::milliseconds wait = std::chrono::seconds(10);
  };
  // The most threads that a caller's calls may have, whether they run or wait.
  static constexpr int kMaxThreads = 256;

  struct Job {
    size_t bytes = 0;
    const Cancellation* cancellation = nullptr;
    // A job that may not be shed stays queued until it runs. The connections' limit on bytes bounds
    // such jobs.
    bool may_be_shed = true;
    // The body may block.
    Task body;
    // Receives OK after the body has run, or else the reason why it did not. It must not block.
    absl::AnyInvocable<void(absl::Status)> then;
  };
  struct Counts {
    int64_t running = 0;
    int64_t queued = 0;
    int64_t shed = 0;
  };
  using ReplyReservation = std::shared_ptr<void>;

  Admission(EventLoop& loop, Limits limits) : loop_(loop), limits_(limits) {}

  // `then` may run before this returns.
  void Submit(const std::string& caller, Job job);
  // Counts a reply against its caller for as long as the result lives.
  ReplyReservation ReserveReply(const std::string& caller, size_t bytes);
  Counts counts() const;

  // Notes that this thread's call is about to wait for calls that have yet to start, so that it no
  // longer counts as running. Outside a call it does nothing.
  static void NoteWaiting();

 private:
  using Clock = std::chrono::steady_clock;
  struct CallerQueue;
  using CallerQueues = std::map<std::string, CallerQueue, std::less<>>;
  struct Entry {
    Job job;
    Clock::time_point arrival;
    CallerQueues::iterator queue;
    bool is_waiting = false;
  };
  using Entries = std::list<Entry>;
  struct CallerQueue {
    Entries queued;
    Entries started;
    // How many of the started calls are not waiting.
    int running = 0;
    size_t request_bytes = 0;
    size_t reply_bytes = 0;
  };

  void Run(Entry& entry);
  void Finish(Entries::iterator entry);
  void Sweep();

  // These require `mutex_`.
  bool CanStart(const CallerQueue& queue) const;
  absl::Status CheckRoom(const CallerQueue& queue, size_t bytes, Clock::time_point now) const;
  // Starts the calls that can start, and erases the queue if it is unused.
  void Advance(CallerQueues::iterator named);
  void ScheduleSweep();

  // These belong to the call that this thread is running.
  static thread_local Admission* current_admission;
  static thread_local Entry* current_entry;

  EventLoop& loop_;
  const Limits limits_;
  // Lock order: this mutex is taken before the event loop's.
  mutable std::mutex mutex_;
  CallerQueues queues_;
  int64_t shed_ = 0;
  bool will_sweep_ = false;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_GUARD_ADMISSION_H_
