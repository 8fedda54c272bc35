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

// Gives each caller a share of the event loop and a queue of its own, and sheds what does not fit.
// So a caller's flood delays only itself, and the threads that read and refuse requests never
// compete with hundreds that compute. Thread-safe.
class Admission {
 public:
  // All are for one caller.
  struct Limits {
    // Calls that wait for a lock or for a batch do not count.
    int running = 16;
    int queued = 1024;
    // Of its requests that are not finished, and of its replies that it has not taken.
    size_t bytes = size_t{1} << 30;
    std::chrono::milliseconds wait = std::chrono::seconds(10);
  };
  // The most threads that a caller's calls may have, whether they run or wait.
  static constexpr int kMaxThreads = 256;

  struct Job {
    size_t bytes = 0;
    const Cancellation* cancellation = nullptr;
    // If not, it stays queued until it runs. The connections' limit on bytes bounds such jobs.
    bool may_be_shed = true;
    // May block.
    Task body;
    // Gets OK after the body, or else why that did not run. It must not block.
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

  // Says that this thread's call may wait for calls that have yet to start. Elsewhere it does
  // nothing.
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
    // Those of the started that do not wait.
    int running = 0;
    size_t request_bytes = 0;
    size_t reply_bytes = 0;
  };

  void Run(Entry& entry);
  void Finish(Entries::iterator entry);
  void Sweep();

  // These need the mutex.
  bool CanStart(const CallerQueue& queue) const;
  absl::Status CheckRoom(const CallerQueue& queue, size_t bytes, Clock::time_point now) const;
  // Starts what can start, and drops the lane if it is unused.
  void Advance(CallerQueues::iterator named);
  void ScheduleSweep();

  // Of the call that this thread runs.
  static thread_local Admission* current_admission;
  static thread_local Entry* current_entry;

  EventLoop& loop_;
  const Limits limits_;
  // Taken before the loop's.
  mutable std::mutex mutex_;
  CallerQueues queues_;
  int64_t shed_ = 0;
  bool will_sweep_ = false;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_GUARD_ADMISSION_H_
