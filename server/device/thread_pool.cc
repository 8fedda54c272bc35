#include "server/device/thread_pool.h"

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "tensor/heap_guard.h"

#if defined(__x86_64__)
#include <immintrin.h>

#include "tensor/interrupt.h"
#endif

namespace partita {
namespace {

// Long enough to bridge the serial ops between two parallel ones. A helper
// spins only while a call is running, so an idle daemon uses no CPU.
constexpr std::chrono::microseconds kSpinTime(300);
// When calls fill all the cores, there are still gaps while their threads read requests and write
// replies. For this long, such a gap is not taken for an idle core.
constexpr std::chrono::milliseconds kCrowdMemory(1);
// How long a caller spins for a helper before it lets other threads run.
constexpr int kSpinsBeforeYield = 2000;

#if defined(__x86_64__)
constexpr unsigned kFlushDenormals = 0x8040;  // FTZ and DAZ
unsigned FloatMode() { return _mm_getcsr(); }
void SetFloatMode(unsigned mode) { _mm_setcsr(mode); }
void Pause() { _mm_pause(); }
#elif defined(__aarch64__)
constexpr unsigned kFlushDenormals = 1U << 24;  // FZ
unsigned FloatMode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return static_cast<unsigned>(mode);
}
void SetFloatMode(unsigned mode) { asm volatile("msr fpcr, %0" : : "r"(uint64_t{mode})); }
void Pause() { asm volatile("yield"); }
#endif

}  // namespace

// One parallel loop. Each thread starts on its own share of the tasks, the same in every job, so
// that it finds the last op's results in its own cache. It then steals from the other shares.
struct ThreadPool::Job {
  struct alignas(64) Share {
    // The owner takes tasks from the front, and other threads steal them from the back.
    std::optional<int> Take(bool is_owner) {
      if (unclaimed.fetch_sub(1, std::memory_order_relaxed) <= 0) return std::nullopt;
      return is_owner ? front++ : back.fetch_sub(1, std::memory_order_relaxed) - 1;
    }

    std::atomic<int> unclaimed;
    int front;
    std::atomic<int> back;
  };

  Job(absl::FunctionRef<void(int)> body, int count, int threads) : task(body), shares(threads) {
    for (int i = 0; i < threads; ++i) {
      shares[i].front = static_cast<int>(int64_t{count} * i / threads);
      const int end = static_cast<int>(int64_t{count} * (i + 1) / threads);
      shares[i].back.store(end, std::memory_order_relaxed);
      shares[i].unclaimed.store(end - shares[i].front, std::memory_order_relaxed);
    }
  }

  void Work(size_t own) {
    const HeapGuard::Scope scope(allocations_throw);
    const Interrupt::Scope interrupt_scope(interrupt);
    try {
      for (size_t i = 0; i < shares.size(); ++i) {
        Share& share = shares[(own + i) % shares.size()];
        while (const std::optional<int> index = share.Take(/*is_owner=*/i == 0)) task(*index);
      }
    } catch (...) {
      if (!has_thrown.exchange(true)) thrown = std::current_exception();
    }
  }

  absl::FunctionRef<void(int)> task;
  const bool allocations_throw = HeapGuard::Throws();
  const Interrupt::State interrupt = Interrupt::Current();
  // The caller rethrows the first exception, once no helper uses its stack any more.
  std::atomic<bool> has_thrown = false;
  std::exception_ptr thrown;
  // The first share is the caller's.
  absl::FixedArray<Share, 16> shares;
  std::atomic<int> joined = 1;
  // Helpers that may still look at this job.
  std::atomic<int> helpers = 0;
};

// A caller puts its job in an idle helper's `offer`. Then either the helper
// swaps it for `busy`, or the caller, having done all the work, takes it back.
// So a caller never waits for a helper to wake up.
struct alignas(64) ThreadPool::Helper {
  void Wake() {
    if (!asleep.load()) return;
    {
      const std::lock_guard lock(mutex);
    }
    wakeup.notify_one();
  }

  std::atomic<void*> offer = nullptr;
  char busy = 0;  // only its address is used
  std::atomic<bool> asleep = false;
  std::atomic<bool> stopping = false;
  std::mutex mutex;
  std::condition_variable wakeup;
  std::thread thread;
};

ThreadPool::CallScope::CallScope(ThreadPool& pool) : pool_(pool), saved_float_mode_(FloatMode()) {
  pool_.active_calls_.fetch_add(1, std::memory_order_relaxed);
  SetFloatMode(saved_float_mode_ | kFlushDenormals);
}

ThreadPool::CallScope::~CallScope() {
  SetFloatMode(saved_float_mode_);
  if (pool_.active_calls_.fetch_sub(1, std::memory_order_relaxed) >= pool_.num_threads()) {
    pool_.crowded_until_.store(std::chrono::steady_clock::now().time_since_epoch() + kCrowdMemory,
                               std::memory_order_relaxed);
  }
}

ThreadPool::ThreadPool(int num_threads) {
  for (int i = 1; i < num_threads; ++i) {
    Helper& helper = *helpers_.emplace_back(std::make_unique<Helper>());
    helper.thread = std::thread([this, &helper] { Serve(helper); });
  }
}

ThreadPool::~ThreadPool() {
  for (const auto& helper : helpers_) {
    helper->stopping.store(true);
    helper->Wake();
    helper->thread.join();
  }
}

void ThreadPool::AwaitOffer(Helper& helper) {
  const auto has_news = [&] { return helper.offer.load() != nullptr || helper.stopping.load(); };
  const auto spin_until = std::chrono::steady_clock::now() + kSpinTime;
  for (int spins = 1; !has_news(); ++spins) {
    Pause();
    if (spins % 32 != 0) continue;
    const int calls = active_calls_.load(std::memory_order_relaxed);
    if (calls > 0 && calls < num_threads() && std::chrono::steady_clock::now() < spin_until)
      continue;
    std::unique_lock lock(helper.mutex);
    helper.asleep.store(true);
    // This waits only once. If the offer is withdrawn by then, the next one is probably near, so
    // the helper spins again.
    if (!has_news()) helper.wakeup.wait(lock);
    helper.asleep.store(false);
    return;
  }
}

void ThreadPool::Serve(Helper& helper) {
  pthread_setname_np(pthread_self(), "partita-helper");
  SetFloatMode(FloatMode() | kFlushDenormals);
  while (!helper.stopping.load()) {
    AwaitOffer(helper);
    void* offer = helper.offer.load();
    if (offer == nullptr || !helper.offer.compare_exchange_strong(offer, &helper.busy)) continue;
    Job& job = *static_cast<Job*>(offer);
    job.Work(job.joined.fetch_add(1, std::memory_order_relaxed));
    helper.offer.store(nullptr);
    job.helpers.fetch_sub(1, std::memory_order_release);
  }
}

int ThreadPool::FairShare() {
  if (const auto until = crowded_until_.load(std::memory_order_relaxed); until.count() != 0) {
    if (std::chrono::steady_clock::now().time_since_epoch() < until) return 0;
    crowded_until_.store({}, std::memory_order_relaxed);
  }
  return num_threads() / std::max(1, active_calls_.load(std::memory_order_relaxed)) - 1;
}

void ThreadPool::Run(int count, absl::FunctionRef<void(int)> task) {
  if (count <= 0) return;

  const size_t wanted = std::clamp(FairShare(), 0, count - 1);
  if (wanted == 0) {
    for (int i = 0; i < count; ++i) task(i);
    return;
  }
  Job job(task, count, static_cast<int>(wanted) + 1);
  absl::InlinedVector<Helper*, 16> asked;
  asked.reserve(wanted);
  for (size_t i = 0; i < helpers_.size() && asked.size() < wanted; ++i) {
    void* idle = nullptr;
    if (!helpers_[i]->offer.compare_exchange_strong(idle, &job)) continue;
    job.helpers.fetch_add(1, std::memory_order_relaxed);
    asked.push_back(helpers_[i].get());
    helpers_[i]->Wake();
  }

  job.Work(0);

  for (Helper* helper : asked) {
    void* untaken = &job;
    if (helper->offer.compare_exchange_strong(untaken, nullptr))
      job.helpers.fetch_sub(1, std::memory_order_relaxed);
  }
  for (int spins = 0; job.helpers.load(std::memory_order_acquire) != 0; ++spins) {
    if (spins < kSpinsBeforeYield) {
      Pause();
    } else {
      std::this_thread::yield();
    }
  }
  if (job.thrown) std::rethrow_exception(job.thrown);
}

}  // namespace partita
