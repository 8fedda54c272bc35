// Cooperative cancellation: how a long kernel stops when its call is cancelled or passes its
// deadline.
//
// Loops report their work to PollInterrupt, which checks at intervals whether the thread's call
// must stop. If so it throws, so that no later phase of the kernel sees a partial result, and
// BoundOp turns the exception into the kernel's status. ParallelFor polls between pieces of its
// ranges, so a kernel needs to poll only in serial loops, and where one item of a ParallelFor can
// take long.

#ifndef PARTITA_TENSOR_INTERRUPT_H_
#define PARTITA_TENSOR_INTERRUPT_H_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tensor/parallel.h"

namespace partita {

// Connects PollInterrupt to the call that the thread is running. All of its state is thread-local.
class Interrupt {
 public:
  // The work between two checks, in ParallelFor's units. That is about a millisecond, so a loop may
  // understate its cost fifty times over.
  static constexpr int64_t kInterval = int64_t{1} << 21;

  // The state that a worker thread copies from the kernel's thread while it runs a part of the
  // kernel.
  struct State {
    const void* source;
    absl::Status (*check)(const void* source);
    bool throws;
  };

  // Sets the thread's state for its lifetime.
  class Scope {
   public:
    explicit Scope(State inner) : outer_(std::exchange(state, inner)) {}
    // The source's Check() gives the reason to stop, if there is one. It must be thread-safe.
    template <typename Source>
    explicit Scope(const Source* source)
        : Scope(State{
              .source = source,
              .check = [](const void* any) { return static_cast<const Source*>(any)->Check(); },
              .throws = false}) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { state = outer_; }

   private:
    State outer_;
  };

  static State Current() { return state; }

  // Returns the reason to stop without throwing. It is for callbacks from C libraries, which no
  // exception may cross.
  static absl::Status Check() {
    return state.source != nullptr ? state.check(state.source) : absl::OkStatus();
  }

  // Runs `work`, and returns the reason to stop if a poll interrupts it. Polls throw only inside
  // this function, and never during the first kInterval of work.
  template <typename Work>
  static auto Catching(const Work& work) -> decltype(work()) {
    try {
      const Throwing throwing;
      return work();
    } catch (const Stop& stop) {
      return stop.reason;
    }
  }

 private:
  friend void PollInterrupt(int64_t cost);

  // Not a std::exception, so that handlers of failures let it pass.
  struct Stop {
    absl::Status reason;
  };

  class Throwing {
   public:
    Throwing() : outer_(std::exchange(state.throws, true)) {
      if (!outer_) until_check = kInterval;
    }
    Throwing(const Throwing&) = delete;
    Throwing& operator=(const Throwing&) = delete;
    ~Throwing() { state.throws = outer_; }

   private:
    bool outer_;
  };

  [[gnu::cold]] static void ThrowIfStopped();

  static constinit inline thread_local State state{};
  static constinit inline thread_local int64_t until_check = kInterval;
};

// Accounts for one iteration of a loop, which may take a few microseconds, plus `cost`. The call
// takes about a cycle, but keeps the loop from being vectorised. It may throw, so it must not be
// called from a callback of oneDNN, Protobuf, an Abseil container or a C library.
inline void PollInterrupt(int64_t cost = 0) {
  constexpr int64_t kTurnCost = 256;
  if (cost < Interrupt::until_check) [[likely]] {
    Interrupt::until_check -= kTurnCost + cost;
  } else {
    Interrupt::ThrowIfStopped();
  }
}

// Calls body(begin, end) on ranges that cover [0, count) in order, and polls before each.
template <typename Body>
void InterruptibleFor(int64_t count, int64_t cost_each, const Body& body) {
  const int64_t cost = std::clamp<int64_t>(cost_each, 1, Interrupt::kInterval);
  const bool is_short = count <= Interrupt::kInterval && count * cost <= Interrupt::kInterval;
  const int64_t step = is_short ? count : Interrupt::kInterval / cost;
  for (int64_t begin = 0; begin < count; begin += step) {
    const int64_t end = std::min(count, begin + step);
    PollInterrupt((end - begin) * cost);
    body(begin, end);
  }
}

// Wraps a comparator so that a long sort polls. The values must tolerate a sort that is abandoned
// by an exception.
template <typename Compare>
auto Polling(Compare compare) {
  return [compare](const auto& a, const auto& b) {
    PollInterrupt();
    return compare(a, b);
  };
}

// Like ParallelFor, but gives each thread only a few ranges, however long they are. It suits a body
// with a high setup cost for each range. The body must poll for itself.
void ParallelForCoarse(ParallelRunner& runner, int64_t count, int64_t cost_each,
                       absl::FunctionRef<void(int64_t, int64_t)> body);

}  // namespace partita

#endif  // PARTITA_TENSOR_INTERRUPT_H_
