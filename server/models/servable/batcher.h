#ifndef PARTITA_SERVER_MODELS_SERVABLE_BATCHER_H_
#define PARTITA_SERVER_MODELS_SERVABLE_BATCHER_H_

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/runtime/callable.h"

namespace partita {

struct BatchingOptions {
  // The most rows in a batch. A request that has more runs by itself.
  int64_t max_size = 1000;
  // How long a batch that is not full waits for more requests. It can also grow while it waits for
  // its turn to run.
  std::chrono::microseconds timeout{0};
  int64_t max_waiting_batches = 10;
  int64_t max_running_batches = 1;
  // The allowed batch sizes, in ascending order. A batch is padded to the next of these, so that a
  // few specialised plans serve all sizes. The default is 1, 2, 4, 6, 8, 12, 16, 24 and so on.
  std::vector<int64_t> sizes;
};

// Dynamic batching for one function. Concurrent calls are concatenated along the first axis and run
// as one, but only where CheckRowIndependence proves that this changes no answer. The batcher has
// no threads: one of a batch's callers runs it, and the others block or pause. Thread-safe.
class Batcher {
  using Clock = std::chrono::steady_clock;
  struct Batch;

 public:
  struct Hooks {
    // Called when the calling thread may be about to wait for calls that have not started yet.
    std::function<void()> will_wait = [] {};
    // Called with the reason why calls of some shape cannot be batched.
    std::function<void(const absl::Status&)> runs_singly = [](const absl::Status&) {};
  };

  // A call's place in a batch.
  class Slot {
   public:
    // Runs the callback once the batch has run or been given up: at once if that has happened, and
    // otherwise on the thread that ends the batch. The batcher may be gone by then.
    void WhenDone(std::function<void()> callback) const;

   private:
    friend class Batcher;

    std::shared_ptr<Batch> batch_;
    int64_t first_row_ = 0;
    Clock::time_point arrival_;
  };

  // Says whether a call may pause, and receives how it was run.
  struct CallState {
    // Blocking a thread for each waiting call costs about as much as one row of a small model. So
    // if `may_pause` is set, Call may instead set `paused` and fail. The caller must then repeat
    // the call with this same object once that slot's batch is done. A call never pauses twice.
    bool may_pause = false;
    std::optional<Slot> paused;

    std::chrono::nanoseconds queue_time{0};
    // The rows in the call's batch. Zero if it ran by itself.
    int64_t rows = 0;
  };

  // The function and the allocator must outlive the batcher.
  Batcher(const Callable& function, Allocator& allocator, BatchingOptions options, Hooks hooks);

  absl::Status Call(std::span<const Tensor> args, const CallContext& context,
                    Callable::ResultSink sink, CallState& call);

  // Compiles the plans for batches of such calls. Errors are ignored, and left for real calls to
  // meet.
  void WarmUp(std::span<const Tensor> args, const CallContext& context, int times);

 private:
  // Returns the key that calls must share to join one batch. Empty if the call must run by itself.
  std::string KeyOf(std::span<const Tensor> args);
  absl::StatusOr<Slot> Join(const std::string& key, std::span<const Tensor> args,
                            Clock::time_point arrival);
  // Returns once the batch has run, perhaps on this thread.
  absl::Status Await(const std::shared_ptr<Batch>& batch, const CallContext& context);
  // These three are entered with `mutex_` held.
  void Leave(const std::shared_ptr<Batch>& batch, std::unique_lock<std::mutex> lock);
  void Withdraw(const std::shared_ptr<Batch>& batch);
  void WakeWaiting();
  // Passes the call's own rows of a finished batch to the sink.
  absl::Status Collect(const Slot& slot, std::span<const Tensor> args, const CallContext& context,
                       Callable::ResultSink sink, CallState& call) const;
  // Runs the requests as one batch of `size` rows. Returns an empty list if it fails.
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
  // The batches that have not started, the oldest first.
  std::list<std::shared_ptr<Batch>> waiting_;
  int64_t waiting_rows_ = 0;
  int64_t running_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVABLE_BATCHER_H_
