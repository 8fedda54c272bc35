#ifndef PARTITA_SERVER_EXECUTOR_EXECUTABLE_H_
#define PARTITA_SERVER_EXECUTOR_EXECUTABLE_H_

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "server/executor/frame.h"
#include "server/executor/hoist_cache.h"
#include "server/executor/trace.h"

namespace partita {

// The executor. It runs a Program step by step on the calling thread; kernels use the thread pool,
// and GPU steps are only queued. Each concurrent call has frames of its own. Thread-safe.
class Executable {
 public:
  // The deepest that calls, branches and loops may nest at run time.
  static constexpr int kMaxCallDepth = 1000;

  Executable(Program program, HoistCache& cache);

  const Program& program() const { return program_; }

  // The arguments must have the entry's dtypes, and the shapes that the program was specialised
  // for, if any. `versions` has a number for each variable that it was specialised for, which
  // changes whenever the value does; cached hoisted results are checked against those. `trace` may
  // be null.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> args,
                                          std::span<const uint64_t> versions, const KernelEnv& env,
                                          Trace* trace) const;

 private:
  std::unique_ptr<FramePool> TakePool() const;
  void ReturnPool(std::unique_ptr<FramePool> pool) const;

  const Program program_;
  // One for each hoisted function. Fingerprints identify the program's constants by address, so
  // these must be destroyed before `program_`.
  std::vector<std::shared_ptr<HoistCache::CacheEntry>> cache_entries_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<FramePool>> idle_pools_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_EXECUTOR_EXECUTABLE_H_
