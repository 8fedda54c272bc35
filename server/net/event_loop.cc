#include "server/net/event_loop.h"

#include <pthread.h>

#include <system_error>

namespace partita {
namespace {

// A thread with nothing to do ends if this many are waiting already.
constexpr int kMaxWaiting = 64;
// The same limit while tidying. It is lower, since each thread keeps some of the memory that it has
// used.
constexpr int kKeptWaiting = 4;
// The queue has stalled if calls wait, and none starts for this long.
constexpr std::chrono::milliseconds kStall(1);
constexpr std::chrono::milliseconds kTidyDelay(500);

thread_local EventLoop* current_loop = nullptr;
thread_local CallQueue::Call* current_call = nullptr;

}  // namespace

EventLoop::EventLoop(std::unique_ptr<Poller> poller, CallQueue calls, std::function<void()> tidy)
    : poller_(std::move(poller)), tidy_(std::move(tidy)), calls_(std::move(calls)) {
  const Lock lock(mutex_);
  StartThread();
}

bool EventLoop::IsLoopThread() { return current_loop != nullptr; }

void EventLoop::NoteWaiting() {
  if (current_call == nullptr) return;
  Lock lock(current_loop->mutex_);
  current_loop->calls_.NoteBlocked(*current_call);
  current_loop->UnlockAndNotify(lock);
}

void EventLoop::Post(Task task) {
  Lock lock(mutex_);
  tasks_.push_back(std::move(task));
  UnlockAndNotify(lock);
}

void EventLoop::PostCall(Task call, Task then) {
  Lock lock(mutex_);
  calls_.Push({.body = std::move(call), .then = std::move(then)});
  UnlockAndNotify(lock);
}

void EventLoop::UnlockAndNotify(Lock& lock) {
  if (awake_ == 0) WatchBacklog();
  const bool has_work = !tasks_.empty() || calls_.should_wake_thread();
  const bool needs_thread = has_work && awake_ == 0 && !is_waking_;
  if (needs_thread) is_waking_ = true;
  lock.unlock();
  if (needs_thread) poller_->Wake();
}

void EventLoop::WatchBacklog() {
  if (is_watching_ || !calls_.has_backlog()) return;
  is_watching_ = true;
  poller_->After(kStall, [this, started = calls_.started()] {
    const Lock lock(mutex_);
    is_watching_ = false;
    if (calls_.started() == started) calls_.NoteStall();
  });
}

void EventLoop::ScheduleTidying() {
  if (std::exchange(will_tidy_, true)) return;
  poller_->After(kTidyDelay, [this] {
    Lock lock(mutex_);
    will_tidy_ = false;
    is_shrinking_ = true;
    lock.unlock();
    tidy_();
  });
}

void EventLoop::Stop() {
  Lock lock(mutex_);
  is_stopping_ = true;
  poller_->Wake();
  thread_ended_.wait(lock, [&] { return threads_.empty(); });
  for (std::thread& thread : ended_) thread.join();
}

void EventLoop::StartThread() {
  for (std::thread& thread : ended_) thread.join();
  ended_.clear();
  const auto slot = threads_.emplace(threads_.end());
  try {
    *slot = std::thread([this, slot] { Serve(slot); });
    ++awake_;
  } catch (const std::system_error&) {
    // The system has no more threads. Events wait until a call has finished.
    threads_.erase(slot);
  }
}

void EventLoop::Serve(std::list<std::thread>::iterator self) {
  pthread_setname_np(pthread_self(), "partita-call");
  current_loop = this;
  std::vector<Task> due;
  Lock lock(mutex_);
  while (true) {
    if (!tasks_.empty()) {
      RunTask(lock);
    } else if (calls_.can_start()) {
      RunCall(lock);
    } else if (waiting_ >= kMaxWaiting || (is_stopping_ && !poller_->has_socket_tasks())) {
      break;
    } else if (is_shrinking_ && waiting_ >= kKeptWaiting) {
      // Wake the next idle thread so that it can exit too. Tidying again frees this one's memory.
      poller_->Wake();
      ScheduleTidying();
      break;
    } else {
      is_shrinking_ = false;
      Wait(lock, due);
    }
  }
  --awake_;
  if (is_stopping_) poller_->Wake();
  ended_.splice(ended_.end(), threads_, self);
  thread_ended_.notify_all();
}

void EventLoop::RunTask(Lock& lock) {
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  lock.unlock();
  task();
  // Destroy the task before locking, since its destructor may post.
  task = nullptr;
  lock.lock();
}

void EventLoop::RunCall(Lock& lock) {
  CallQueue::Call call = calls_.Start();
  if (--awake_ + waiting_ == 0) StartThread();
  UnlockAndNotify(lock);
  const auto start = std::chrono::steady_clock::now();
  current_call = &call;
  call.body();
  current_call = nullptr;
  const std::chrono::nanoseconds duration = std::chrono::steady_clock::now() - start;
  call.body = nullptr;
  lock.lock();
  calls_.Finish(call, duration);
  ScheduleTidying();
  ++awake_;
  tasks_.push_front(std::move(call.then));
}

void EventLoop::Wait(Lock& lock, std::vector<Task>& due) {
  WatchBacklog();
  --awake_;
  ++waiting_;
  lock.unlock();
  const bool was_woken = poller_->Wait(due);
  lock.lock();
  --waiting_;
  ++awake_;
  if (was_woken) is_waking_ = false;
  for (Task& task : due) tasks_.push_back(std::move(task));
  due.clear();
}

}  // namespace partita
