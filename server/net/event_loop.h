#ifndef PARTITA_SERVER_NET_EVENT_LOOP_H_
#define PARTITA_SERVER_NET_EVENT_LOOP_H_

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "server/net/call_queue.h"
#include "server/net/poller.h"

namespace partita {

// Threads that wait for sockets and timers, and run tasks and calls. The thread that reads a
// request also runs its call and writes the reply, so a lone call costs one wake-up. Whenever a
// thread enters a call, another is left to do the rest, so no call delays a cancellation or a
// health check, and none delays another call by more than two milliseconds. Thread-safe.
class EventLoop {
 public:
  // `tidy` is a task that runs half a second after a call has ended, once for all that end
  // meanwhile.
  EventLoop(std::unique_ptr<Poller> poller, CallQueue calls, std::function<void()> tidy);

  // Its tasks run here, and must not block.
  Poller& poller() { return *poller_; }
  static bool IsLoopThread();

  // Says that this thread's call may wait for calls that have yet to start. Elsewhere it does
  // nothing.
  static void NoteWaiting();

  // The task must not block.
  void Post(Task task);
  // `call` may block. `then` follows on the same thread, and must not.
  void PostCall(Task call, Task then);

  // Returns once no task or call is left and no socket is watched. Timers are dropped. It must
  // precede the destructor.
  void Stop();

 private:
  using Lock = std::unique_lock<std::mutex>;

  void Serve(std::list<std::thread>::iterator self);

  // These are entered with `mutex_` held, and those that take the lock release it for a while.
  void StartThread();
  void RunTask(Lock& lock);
  void RunCall(Lock& lock);
  void Wait(Lock& lock, std::vector<Task>& due);
  // Sees that calls which are left waiting are looked at again.
  void WatchBacklog();
  void ScheduleTidying();
  // Releases the lock, and sees that some thread will look at the queues.
  void UnlockAndNotify(Lock& lock);

  const std::unique_ptr<Poller> poller_;
  const std::function<void()> tidy_;

  std::mutex mutex_;
  std::deque<Task> tasks_;
  CallQueue calls_;
  // Each thread is in the poller, or in a call, or else alert: about to look at the queues.
  int waiting_ = 0;
  int awake_ = 0;
  bool is_waking_ = false;
  bool is_watching_ = false;
  bool will_tidy_ = false;
  bool is_shrinking_ = false;
  bool is_stopping_ = false;
  std::list<std::thread> threads_;
  std::list<std::thread> ended_;
  std::condition_variable thread_ended_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_EVENT_LOOP_H_
