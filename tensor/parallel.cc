#include "tensor/parallel.h"

#include "absl/base/no_destructor.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

class Serial final : public ParallelRunner {
 public:
  int num_threads() const override { return 1; }
  void Run(int count, absl::FunctionRef<void(int)> task) override {
    for (int i = 0; i < count; ++i) task(i);
  }
};

}  // namespace

ParallelRunner& SerialRunner() {
  static absl::NoDestructor<Serial> runner;
  return *runner;
}

void SplitRange(ParallelRunner& runner, int64_t count, int64_t cost_each,
                absl::FunctionRef<void(int64_t, int64_t)> body) {
  ParallelForCoarse(runner, count, cost_each, [&](int64_t first, int64_t limit) {
    InterruptibleFor(limit - first, cost_each,
                     [&](int64_t begin, int64_t end) { body(first + begin, first + end); });
  });
}

void ParallelForCoarse(ParallelRunner& runner, int64_t count, int64_t cost_each,
                       absl::FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  // Long work is split into more ranges than threads, so that one thread can make up for another
  // that is delayed.
  constexpr double kSpareRangeCost = 4 * kMinParallelCost;
  constexpr double kMostRangesPerThread = 8;
  const double cost = static_cast<double>(count) * static_cast<double>(cost_each);
  const double threads =
      std::min<double>(std::floor(2 * cost / kMinParallelCost), runner.num_threads());
  const double rounds = threads < 2 ? 1
                                    : std::clamp(std::floor(cost / threads / kSpareRangeCost), 1.0,
                                                 kMostRangesPerThread);
  const int64_t tasks = std::clamp<int64_t>(static_cast<int64_t>(threads * rounds), 1, count);
  if (tasks == 1) {
    body(0, count);
    return;
  }
  const auto start_of = [&](int64_t task) {
    return count / tasks * task + std::min(task, count % tasks);
  };
  runner.Run(static_cast<int>(tasks), [&](int task) { body(start_of(task), start_of(task + 1)); });
}

}  // namespace partita
