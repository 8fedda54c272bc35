#include "server/state/transaction/cycle_collector.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>

#include "server/state/transaction/reference_graph.h"

namespace partita {
namespace {

using Clock = std::chrono::steady_clock;

// Between two looks. The thread also rests for so many times as long as the last one took.
constexpr std::chrono::milliseconds kLeastRest(20);
constexpr int kRestFactor = 4;
// Nothing tells it when the last user of a cycle lets go.
constexpr std::chrono::milliseconds kCyclePoll(250);

}  // namespace

CycleCollector::~CycleCollector() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
  for (const std::shared_ptr<Cell>& cell : WatchedCells()) cell->state_ = nullptr;
}

void CycleCollector::Watch(std::span<const std::weak_ptr<Cell>> cells) {
  const auto is_gone = [](const std::weak_ptr<Cell>& cell) { return cell.expired(); };
  if (std::ranges::all_of(cells, is_gone)) return;
  // A cell that goes meanwhile is freed after the lock is released.
  std::vector<std::shared_ptr<Cell>> alive;
  for (const std::weak_ptr<Cell>& cell : cells) {
    if (std::shared_ptr<Cell> locked = cell.lock()) alive.push_back(std::move(locked));
  }
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Cell>& cell : alive) watched_.try_emplace(cell.get(), cell);
  if (!thread_.joinable()) thread_ = std::thread([this] { Serve(); });
  if (!std::exchange(has_news_, true)) changed_.notify_all();
}

std::vector<std::shared_ptr<Cell>> CycleCollector::WatchedCells() {
  std::vector<std::shared_ptr<Cell>> cells;
  const std::lock_guard lock(mutex_);
  absl::erase_if(watched_, [&](const auto& entry) {
    std::shared_ptr<Cell> cell = entry.second.lock();
    if (cell == nullptr) return true;
    cells.push_back(std::move(cell));
    return false;
  });
  return cells;
}

bool CycleCollector::Collect() {
  const std::vector<std::shared_ptr<Cell>> watched = WatchedCells();
  // These keep the garbage until the store's mutex has been released.
  std::vector<std::shared_ptr<const ResourceState>> states(watched.size());
  {
    const std::lock_guard lock(store_mutex_);
    for (size_t i = 0; i < watched.size(); ++i) states[i] = watched[i]->state_;
  }
  ReferenceGraph graph;
  for (size_t i = 0; i < watched.size(); ++i) graph.AddCell(watched[i], states[i]);
  if (!graph.FindCycles()) return false;
  const std::lock_guard lock(store_mutex_);
  for (const int i : graph.FindGarbage([&](int i) { return watched[i]->state_ != states[i]; }))
    watched[i]->state_ = nullptr;
  return true;
}

void CycleCollector::Serve() {
  pthread_setname_np(pthread_self(), "partita-cycles");
  const auto is_due = [this] { return has_news_ || is_stopping_; };
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    has_news_ = false;
    lock.unlock();
    const Clock::time_point start = Clock::now();
    const bool found_cycles = Collect();
    const auto rest = std::max<Clock::duration>(kLeastRest, kRestFactor * (Clock::now() - start));
    lock.lock();
    changed_.wait_for(lock, rest, [this] { return is_stopping_; });
    if (found_cycles) {
      changed_.wait_for(lock, kCyclePoll, is_due);
    } else {
      changed_.wait(lock, is_due);
    }
  }
}

}  // namespace partita
