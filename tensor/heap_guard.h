#ifndef PARTITA_TENSOR_HEAP_GUARD_H_
#define PARTITA_TENSOR_HEAP_GUARD_H_

#include <cstddef>
#include <cstdint>
#include <new>

#include "absl/status/status.h"

namespace partita {

// Keeps the process from being ended by Linux's out-of-memory killer. Allocator budgets count only
// tensors, so this measures the resident set size whenever a thread has allocated a few more
// megabytes. If it is above the limit, a thread-local alarm is set, and long-running work that
// checks the alarm gives up. It works only in a program whose operator new calls NoteAllocation. It
// is thread-safe.
class HeapGuard {
 public:
  // Sets, for its lifetime, whether this thread's allocations throw std::bad_alloc instead of
  // setting the alarm.
  class Scope {
   public:
    explicit Scope(bool throws);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    bool outer_;
  };

  // Must be called before any thread starts. `release` returns freed memory to the system.
  static void Start(uint64_t limit, void (*release)());
  // Returns zero if Start has not been called.
  static uint64_t limit();
  static uint64_t ResidentBytes();

  static bool IsAlarmed() { return is_alarmed; }
  static absl::Status Check() { return is_alarmed ? Exhausted() : absl::OkStatus(); }
  // Called at the start of a call. Clears the alarm, and returns whether the process is within the
  // limit.
  static bool Reset();
  static absl::Status Exhausted();

  // Runs work that cannot stop to check the alarm, such as a loop that copies strings. An
  // allocation above the limit throws, and this returns the error. The work must use only the
  // standard containers, because Protobuf's messages and Abseil's maps are not exception-safe.
  template <typename Work>
  static auto Throwing(const Work& work) -> decltype(work()) {
    try {
      const Scope scope(/*throws=*/true);
      return work();
    } catch (const std::bad_alloc&) {
      return Exhausted();
    }
  }
  static bool Throws();

  // Called by operator new.
  static void NoteAllocation(size_t bytes) {
    thread_local size_t until_check = kBytesPerCheck;
    if (IsDue(bytes, until_check)) [[unlikely]]
      Inspect(bytes);
  }
  // Returns whether `bytes` more would fit, for a caller that can handle a refusal. The process may
  // exceed the limit by `margin`.
  static bool Fits(size_t bytes, uint64_t margin = 0) {
    thread_local size_t until_check = kBytesPerCheck;
    return !IsDue(bytes, until_check) || HasRoom(bytes, margin);
  }

 private:
  static constexpr size_t kBytesPerCheck = 8 << 20;

  static bool IsDue(size_t bytes, size_t& until_check) {
    const bool is_due = bytes >= until_check;
    until_check = is_due ? kBytesPerCheck : until_check - bytes;
    return is_due;
  }
  static void Inspect(size_t bytes);
  static bool HasRoom(size_t bytes, uint64_t margin);

  static inline thread_local bool is_alarmed = false;
};

}  // namespace partita

#endif  // PARTITA_TENSOR_HEAP_GUARD_H_
