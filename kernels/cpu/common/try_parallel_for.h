#ifndef PARTITA_KERNELS_CPU_COMMON_TRY_PARALLEL_FOR_H_
#define PARTITA_KERNELS_CPU_COMMON_TRY_PARALLEL_FOR_H_

#include <cstdint>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "kernels/framework/kernel.h"

namespace partita {

// Calls body(i) in parallel for each i in [0, count), for a body that can fail. A range of items
// stops at its first failure. If several fail, the result is any one of their statuses.
inline absl::Status TryParallelFor(ParallelRunner& runner, int64_t count, int64_t cost_each,
                                   absl::FunctionRef<absl::Status(int64_t)> body) {
  std::mutex mutex;
  absl::Status failure;
  ParallelFor(runner, count, cost_each, [&](int64_t begin, int64_t end) {
    absl::Status status;
    for (int64_t i = begin; i < end && status.ok(); ++i) status = body(i);
    if (status.ok()) return;
    const std::lock_guard lock(mutex);
    failure.Update(status);
  });
  return failure;
}

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_TRY_PARALLEL_FOR_H_
