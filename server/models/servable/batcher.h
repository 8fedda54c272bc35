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
// one of a batch's callers runs it, and the others wait or pause. Thread-safe.
class Batcher {
  using Clock = std::chrono::steady_clock;
  struct Batch;

 public:
  struct Hooks {
    // The calling thread may be about to wait for calls that have yet to start.
    std::function<void()> will_wait = [] {};
    // Told why calls of some shape run singly.
    std::function<void(const absl::Status&)> runs_singly = [](const absl::Status&) {};
  };

  // A call's place in a batch.
  class Seat {
   public:
    // Calls back once the batch has run or been given up: at once, or else from the thread that
    // ends it. The batcher may be gone by then.
    void WhenOver(std::function<void()> callback) const;

   private:
    friend class Batcher;

    std::shared_ptr<Batch> batch_;
    int64_t first_row_ = 0;
    Clock::time_point arrival_;
  };

  // How a call may wait, and how it was run.
  struct CallState {
    // A thread for each waiting call costs about as much as a row of a small model. So rather than
    // block, such a call may set `paused` and fail. It must be made again with this ticket when
    // that seat's batch is over, and does not pause twice.
    bool may_pause = false;
    std::optional<Seat> paused;

    std::chrono::nanoseconds queue_time{0};
    // Of the batch. Zero if it ran by itself.
    int64_t rows = 0;
  };

  // The function and the allocator must outlive it.
  Batcher(const Callable& function, Allocator& allocator, BatchingOptions options, Hooks hooks);

  absl::Status Call(std::span<const Tensor> args, const CallContext& context,
                    Callable::ResultSink sink, CallState& call);

  // Makes the plans for batches of such calls. Failures are left for real calls to meet.
  void WarmUp(std::span<const Tensor> args, const CallContext& context, int times);

 private:
  // Empty if such a call must run by itself.
  std::string KeyOf(std::span<const Tensor> args);
  absl::StatusOr<Seat> Join(const std::string& key, std::span<const Tensor> args,
                            Clock::time_point arrival);
  // Returns once the batch has run, perhaps on this thread.
  absl::Status Await(const std::shared_ptr<Batch>& batch, const CallContext& context);
  // These three are entered with `mutex_` held.
  void Leave(const std::shared_ptr<Batch>& batch, std::unique_lock<std::mutex> lock);
  void Withdraw(const std::shared_ptr<Batch>& batch);
  void WakeWaiting();
  // Gives the sink the call's own rows of a batch that has run.
  absl::Status Collect(const Seat& seat, std::span<const Tensor> args, const CallContext& context,
                       Callable::ResultSink sink, CallState& call) const;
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

#endif  // PARTITA_SERVER_MODELS_SERVABLE_BATCHER_H_
