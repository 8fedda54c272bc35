#include "server/state/transaction/cycle_collector.h"

#include <algorithm>
#include <utility>

#include "server/state/transaction/reference_graph.h"

namespace partita {
namespace {

// Between two passes the thread rests at least this long, and at least this many times as long as
// the last pass took.
constexpr std::chrono::milliseconds kLeastRest(20);
constexpr int kRestFactor = 4;
// A cycle in use is polled, because nothing signals when its last user lets go.
constexpr std::chrono::milliseconds kCyclePoll(250);

}  // namespace

CycleCollector::~CycleCollector() {
  worker_.Stop();
  for (const std::shared_ptr<Cell>& cell : WatchedCells()) cell->Install(nullptr, cell->commit());
}

void CycleCollector::Watch(std::span<const std::weak_ptr<Cell>> cells) {
  const auto is_gone = [](const std::weak_ptr<Cell>& cell) { return cell.expired(); };
  if (std::ranges::all_of(cells, is_gone)) return;
  // This is declared before the lock, so that a cell that dies meanwhile is freed outside the
  // mutex.
  std::vector<std::shared_ptr<Cell>> alive;
  for (const std::weak_ptr<Cell>& cell : cells) {
    if (std::shared_ptr<Cell> locked = cell.lock()) alive.push_back(std::move(locked));
  }
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Cell>& cell : alive) watched_.try_emplace(cell.get(), cell);
  if (!std::exchange(is_started_, true))
    worker_.Start("partita-cycles", [this] { return CollectIfDue(); });
  if (!is_woken_.exchange(true)) worker_.Wake();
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
  // These references keep the garbage alive until the store's mutex has been released.
  std::vector<std::shared_ptr<const ResourceState>> states(watched.size());
  {
    const LockedCells lock = cells_.Lock();
    for (size_t i = 0; i < watched.size(); ++i) states[i] = watched[i]->state();
  }
  ReferenceGraph graph;
  for (size_t i = 0; i < watched.size(); ++i) graph.AddCell(watched[i], states[i]);
  if (!graph.FindCycles()) return false;
  const LockedCells lock = cells_.Lock();
  for (const int i : graph.FindGarbage([&](int i) { return watched[i]->state() != states[i]; }))
    watched[i]->Install(nullptr, watched[i]->commit());
  return true;
}

Worker::Rest CycleCollector::CollectIfDue() {
  using std::chrono::milliseconds;
  using std::chrono::steady_clock;
  const steady_clock::time_point start = steady_clock::now();
  if (start < earliest_pass_)
    return {.time = std::chrono::ceil<milliseconds>(earliest_pass_ - start)};
  is_woken_ = false;
  const bool found_cycles = Collect();
  const steady_clock::time_point end = steady_clock::now();
  const auto rest =
      std::max(kLeastRest, std::chrono::ceil<milliseconds>(kRestFactor * (end - start)));
  earliest_pass_ = end + rest;
  return {.time = found_cycles ? rest + kCyclePoll : Worker::kForever};
}

}  // namespace partita
