#include "tests/simulator/scheduler.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

namespace partita::simulator {

Scheduler::Scheduler() : worker_([this] { Work(); }) {}

Scheduler::~Scheduler() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  has_work_.notify_one();
  worker_.join();
}

int Scheduler::NewQueue() {
  const std::lock_guard lock(mutex_);
  queues_.emplace_back();
  return static_cast<int>(queues_.size()) - 1;
}

void Scheduler::Add(int queue, std::function<void()> work, Point after) {
  const std::lock_guard lock(mutex_);
  queues_[queue].items.push_back({std::move(work), after});
  ++queues_[queue].added;
  has_work_.notify_one();
}

Scheduler::Point Scheduler::EndOf(int queue) {
  const std::lock_guard lock(mutex_);
  return {queue, queues_[queue].added};
}

void Scheduler::Wait(Point point) {
  std::unique_lock lock(mutex_);
  if (IsReached(point)) return;
  awaited_.push_back(point);
  has_work_.notify_one();
  has_progressed_.wait(lock, [&] { return IsReached(point); });
}

Scheduler::Queue* Scheduler::Pick() {
  std::vector<Queue*> ready;
  for (Queue& queue : queues_) {
    if (!queue.items.empty() && IsReached(queue.items.front().after)) ready.push_back(&queue);
  }
  if (ready.empty()) return nullptr;
  if (std::ranges::count(ready, favourite_) == 0 || random_() % 16 == 0)
    favourite_ = ready[random_() % ready.size()];
  return favourite_;
}

void Scheduler::Work() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    const std::chrono::microseconds delay(random_() % 2000);
    has_work_.wait_for(lock, delay, [&] { return !awaited_.empty() || is_stopping_; });
    Queue* queue = Pick();
    if (queue == nullptr) {
      if (!is_stopping_) has_work_.wait(lock);
      continue;
    }
    std::function<void()> work = std::move(queue->items.front().work);
    queue->items.pop_front();
    lock.unlock();
    std::exchange(work, nullptr)();
    lock.lock();
    ++queue->done;
    if (std::erase_if(awaited_, [&](Point point) { return IsReached(point); }) > 0)
      has_progressed_.notify_all();
  }
}

}  // namespace partita::simulator
