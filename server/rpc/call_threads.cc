#include "server/rpc/call_threads.h"

#include <pthread.h>

#include <system_error>

namespace partita {
namespace {

// A thread that finishes a call ends if this many are waiting already.
constexpr int kMaxPolling = 64;

}  // namespace

CallThreads::CallThreads(Poll poll, int max_running)
    : poll_(std::move(poll)), max_running_(max_running) {
  const std::lock_guard lock(mutex_);
  StartThread();
}

CallThreads::~CallThreads() {
  std::unique_lock lock(mutex_);
  thread_ended_.wait(lock, [&] { return threads_.empty(); });
  for (std::thread& thread : ended_) thread.join();
}

void CallThreads::StartThread() {
  for (std::thread& thread : ended_) thread.join();
  ended_.clear();
  const auto slot = threads_.emplace(threads_.end());
  try {
    *slot = std::thread([this, slot] { Serve(slot); });
    ++polling_;
  } catch (const std::system_error&) {
    // The system has no more threads. Events wait until a call has finished.
    threads_.erase(slot);
  }
}

void CallThreads::Serve(std::list<std::thread>::iterator self) {
  pthread_setname_np(pthread_self(), "partita-call");
  for (Work work; poll_(work); work = nullptr) {
    if (work && !RunOrQueue(std::move(work))) break;
  }
  const std::lock_guard lock(mutex_);
  ended_.splice(ended_.end(), threads_, self);
  thread_ended_.notify_all();
}

bool CallThreads::RunOrQueue(Work work) {
  std::unique_lock lock(mutex_);
  backlog_.push_back(std::move(work));
  if (running_ == max_running_) return true;
  ++running_;
  if (--polling_ == 0) StartThread();
  while (!backlog_.empty()) {
    work = std::move(backlog_.front());
    backlog_.pop_front();
    lock.unlock();
    work();
    lock.lock();
  }
  --running_;
  if (polling_ >= kMaxPolling) return false;
  ++polling_;
  return true;
}

}  // namespace partita
