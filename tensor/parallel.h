// How kernels split work over a device's threads.

#ifndef PARTITA_TENSOR_PARALLEL_H_
#define PARTITA_TENSOR_PARALLEL_H_

#include <algorithm>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace partita {

// The intra-op thread pool, as kernels see it.
class ParallelRunner {
 public:
  virtual ~ParallelRunner() = default;

  // The most tasks that run at once, the caller's included.
  virtual int num_threads() const = 0;

  // Runs task(0) to task(count - 1) and waits for them. The caller works too,
  // so tasks must not wait for each other. They must not throw.
  virtual void Run(int count, absl::FunctionRef<void(int)> task) = 0;
};

// Runs everything on the calling thread.
ParallelRunner& SerialRunner();

// Costs are in units of one vectorised addition of one element. Less work than this is not worth
// handing to another thread.
inline constexpr int64_t kMinParallelCost = 32768;

// The part of ParallelFor that is not inlined.
void SplitRange(ParallelRunner& runner, int64_t count, int64_t cost_each,
                absl::FunctionRef<void(int64_t, int64_t)> body);

// Calls body(begin, end) on ranges that together cover [0, count).
template <typename Body>
void ParallelFor(ParallelRunner& runner, int64_t count, int64_t cost_each, const Body& body) {
  if (count <= 0) return;
  if (static_cast<double>(count) * static_cast<double>(cost_each) < kMinParallelCost) {
    body(int64_t{0}, count);
  } else {
    SplitRange(runner, count, cost_each, body);
  }
}

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

}  // namespace partita

#endif  // PARTITA_TENSOR_PARALLEL_H_
