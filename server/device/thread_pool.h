#ifndef PARTITA_SERVER_DEVICE_THREAD_POOL_H_
#define PARTITA_SERVER_DEVICE_THREAD_POOL_H_

#include <atomic>
#include <chrono>
#include <memory>
#include <vector>

#include "tensor/parallel.h"

namespace partita {

// The intra-op thread pool. A call runs on its own thread and borrows whichever helper threads are
// idle, so with as many calls as cores, each call gets one core. Thread-safe.
class ThreadPool final : public ParallelRunner {
 public:
  // Marks the current thread as running a call, and has it flush denormals to
  // zero as TensorFlow's threads do.
  class CallScope {
   public:
    explicit CallScope(ThreadPool& pool);
    CallScope(const CallScope&) = delete;
    CallScope& operator=(const CallScope&) = delete;
    ~CallScope();

   private:
    ThreadPool& pool_;
    unsigned saved_float_mode_;
  };

  // Starts num_threads - 1 helpers.
  explicit ThreadPool(int num_threads);
  ~ThreadPool() override;

  int num_threads() const override { return static_cast<int>(helpers_.size()) + 1; }
  void Run(int count, absl::FunctionRef<void(int)> task) override;

 private:
  struct Job;
  struct Helper;

  // How many helpers a call should ask for.
  int FairShare();
  void Serve(Helper& helper);
  void AwaitOffer(Helper& helper);

  std::vector<std::unique_ptr<Helper>> helpers_;
  std::atomic<int> active_calls_ = 0;
  // Until this time on the steady clock, other calls are likely to want the cores, so no helpers
  // are used. Zero once it has passed.
  std::atomic<std::chrono::nanoseconds> crowded_until_{};
};

}  // namespace partita

#endif  // PARTITA_SERVER_DEVICE_THREAD_POOL_H_
