#include "kernels/tensor/parallel.h"

#include "absl/base/no_destructor.h"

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
  // One range per thread: consecutive ops then find their part of a tensor in
  // the same core's cache.
  const double cost = static_cast<double>(count) * static_cast<double>(cost_each);
  const double affordable = std::min<double>(2 * cost / kMinParallelCost, runner.num_threads());
  const int64_t tasks = std::clamp<int64_t>(static_cast<int64_t>(affordable), 1, count);
  if (tasks == 1) {
    body(0, count);
    return;
  }
  const int64_t length = CeilDiv(count, tasks);
  runner.Run(static_cast<int>(CeilDiv(count, length)),
             [&](int task) { body(task * length, std::min(count, (task + 1) * length)); });
}

}  // namespace partita
