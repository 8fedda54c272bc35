#ifndef PARTITA_TESTS_SIMULATOR_SCHEDULER_H_
#define PARTITA_TESTS_SIMULATOR_SCHEDULER_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <random>
#include <thread>

namespace partita::simulator {

// Runs the simulated streams' queues on one thread, in an order that exposes missing
// synchronisation. It delays work unless someone waits, and keeps to one queue for a while, so that
// the others fall as far behind as their order allows. Thread-safe.
class Scheduler {
 public:
  // A point in a queue, which is reached once `count` of its items have run.
  struct Point {
    int queue = 0;
    uint64_t count = 0;
  };

  Scheduler();
  ~Scheduler();

  int NewQueue();
  void Add(int queue, std::function<void()> work, Point after);
  Point EndOf(int queue);
  void Wait(Point point);

 private:
  struct Item {
    std::function<void()> work;
    Point after;
  };
  struct Queue {
    std::deque<Item> items;
    uint64_t added = 0;
    uint64_t done = 0;
  };

  bool IsReached(Point point) const {
    return point.count == 0 || queues_[point.queue].done >= point.count;
  }
  // The queue to run next, or null if none can go on.
  Queue* Pick();
  void Work();

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_progressed_;
  std::deque<Queue> queues_;
  Queue* favourite_ = nullptr;
  // What callers are waiting for.
  std::deque<Point> awaited_;
  bool is_stopping_ = false;
  std::minstd_rand random_{std::random_device()()};
  std::thread worker_;
};

}  // namespace partita::simulator

#endif  // PARTITA_TESTS_SIMULATOR_SCHEDULER_H_
