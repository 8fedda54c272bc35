#ifndef PARTITA_SERVER_MODELS_BATCHER_H_
#define PARTITA_SERVER_MODELS_BATCHER_H_

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "server/session/callable.h"

namespace partita {

struct BatchingOptions {
  // In rows. A request that has more runs by itself.
  int64_t max_size = 1000;
  // How long a batch that is not full waits for more. It also grows while it waits for its turn.
  std::chrono::microseconds timeout{0};
  int64_t max_waiting_batches = 10;
  int64_t max_running_batches = 1;
  // Ascending. A batch is filled up to the next of these, so that few plans serve all sizes.
  // If there are none, the sizes are 1, 2, 4, 6, 8, 12, 16, 24 and so on.
  std::vector<int64_t> sizes;
};

// Runs calls of one function together, where that provably changes no answer. It has no threads:
// one of a batch's callers runs it, and the others wait. Thread-safe.
class Batcher {
 public:
  struct Hooks {
    // The calling thread may be about to wait for calls that have yet to start.
    std::function<void()> will_wait = [] {};
    // Told why calls of some shape run singly.
    std::function<void(const absl::Status&)> runs_singly = [](const absl::Status&) {};
  };

  // How a call was run.
  struct Report {
    std::chrono::nanoseconds queue_time{0};
    // Of the batch. Zero if it ran by itself.
    int64_t rows = 0;
  };

  // The function and the allocator must outlive it.
  Batcher(const Callable& function, Allocator& allocator, BatchingOptions options, Hooks hooks);

  absl::Status Call(std::span<const Tensor> args, const CallContext& context,
                    Callable::ResultSink sink, Report& report);

  // Makes the plans for batches of such calls. Failures are left for real calls to meet.
  void WarmUp(std::span<const Tensor> args, const CallContext& context, int times);

 private:
  using Clock = std::chrono::steady_clock;
  struct Batch;

  // Empty if such a call must run by itself.
  std::string KeyOf(std::span<const Tensor> args);
  absl::StatusOr<std::shared_ptr<Batch>> Join(const std::string& key, std::span<const Tensor> args);
  // Returns once the batch has run, perhaps on this thread.
  absl::Status Await(const std::shared_ptr<Batch>& batch, const CallContext& context,
                     std::unique_lock<std::mutex>& lock);
  void Withdraw(const std::shared_ptr<Batch>& batch);
  // Empty if it failed.
  std::vector<Tensor> Run(std::span<const std::vector<Tensor>> requests, int64_t size,
                          const CallContext& context) const;

  const Callable& function_;
  Allocator& allocator_;
  const BatchingOptions options_;
  const Hooks hooks_;

  std::mutex verdicts_mutex_;
  // Whether calls with that key may share a batch.
  LruCache<bool> verdicts_{256};

  std::mutex mutex_;
  // The oldest first.
  std::list<std::shared_ptr<Batch>> waiting_;
  int64_t waiting_rows_ = 0;
  int64_t running_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_BATCHER_H_
