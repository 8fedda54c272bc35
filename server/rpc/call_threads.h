#ifndef PARTITA_SERVER_RPC_CALL_THREADS_H_
#define PARTITA_SERVER_RPC_CALL_THREADS_H_

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace partita {

// Threads that take turns to wait for events and to run calls. A call runs on
// the thread that received it, which saves a hand-off, and another thread is
// always waiting, so no call delays another's start or cancellation.
class CallThreads {
 public:
  using Work = std::function<void()>;
  // Blocks for the next event, and sets `work` if the event starts a call.
  // Returns false once there will be no more events.
  using Poll = std::function<bool(Work& work)>;

  // Calls beyond `max_running` wait their turn.
  CallThreads(Poll poll, int max_running);
  // Returns once polling has ended and all work is done.
  ~CallThreads();

 private:
  void StartThread();
  void Serve(std::list<std::thread>::iterator self);
  // Returns whether this thread should go on.
  bool RunOrQueue(Work work);

  const Poll poll_;
  const int max_running_;
  std::mutex mutex_;
  std::condition_variable thread_ended_;
  int polling_ = 0;
  int running_ = 0;
  std::deque<Work> backlog_;
  std::list<std::thread> threads_;
  std::list<std::thread> ended_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_CALL_THREADS_H_
