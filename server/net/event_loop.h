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

// A pool of threads that wait for sockets and timers, and run tasks and calls. A task never blocks;
// a call is a request's handler, and may. The thread that reads a request also runs its call and
// writes the reply, so a lone call costs one wake-up. Whenever a thread enters a call, another is
// left to poll. So no call delays a cancellation or a health check, and none delays another call by
// more than two milliseconds. Thread-safe.
class EventLoop {
 public:
  // `tidy` returns freed memory to the system. It runs half a second after a call has ended, once
  // for all the calls that end meanwhile.
  EventLoop(std::unique_ptr<Poller> poller, CallQueue calls, std::function<void()> tidy);

  // The poller's tasks run on this loop, and must not block.
  Poller& poller() { return *poller_; }
  static bool IsLoopThread();

  // Notes that this thread's call is about to wait for calls that have yet to start, so that it
  // gives up its core to them. Outside a call it does nothing.
  static void NoteWaiting();

  // The task must not block.
  void Post(Task task);
  // `call` may block. `then` follows on the same thread, and must not.
  void PostCall(Task call, Task then);

  // Returns once no task or call is left and no socket is watched. Timers are dropped. It must be
  // called before the destructor.
  void Stop();

 private:
  using Lock = std::unique_lock<std::mutex>;

  void Serve(std::list<std::thread>::iterator self);

  // These are entered with `mutex_` held, and those that take the lock release it for a while.
  void StartThread();
  void RunTask(Lock& lock);
  void RunCall(Lock& lock);
  void Wait(Lock& lock, std::vector<Task>& due);
  // Sets a timer that detects a stall, if calls are left waiting.
  void WatchBacklog();
  void ScheduleTidying();
  // Releases the lock, and wakes a thread if there is work and none is awake.
  void UnlockAndNotify(Lock& lock);

  const std::unique_ptr<Poller> poller_;
  const std::function<void()> tidy_;

  std::mutex mutex_;
  std::deque<Task> tasks_;
  CallQueue calls_;
  // Each thread is waiting in the poller, or in a call, or else awake and about to look at the
  // queues.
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
