#ifndef PARTITA_TENSOR_HEAP_GUARD_H_
#define PARTITA_TENSOR_HEAP_GUARD_H_

#include <cstddef>
#include <cstdint>
#include <new>

#include "absl/status/status.h"

namespace partita {

// The last line of defence against the kernel's killer. Budgets count tensors alone, so this looks
// at the memory that the process really holds, each time that a thread has allocated some more. If
// that is too much, it raises the thread's alarm, which long work looks at and then gives up.
// It works only in a program whose operator new tells it. Thread-safe.
class HeapGuard {
 public:
  // Says whether this thread's allocations throw instead of raising the alarm.
  class Scope {
   public:
    explicit Scope(bool throws);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    bool outer_;
  };

  // Before any thread starts. `release` gives freed memory back to the system.
  static void Start(uint64_t limit, void (*release)());
  // Zero if it was not started.
  static uint64_t limit();
  static uint64_t ResidentBytes();

  static bool IsAlarmed() { return is_alarmed; }
  static absl::Status Check() { return is_alarmed ? Exhausted() : absl::OkStatus(); }
  // For the start of a call: clears the alarm, and says whether the process is within the limit.
  static bool Reset();
  static absl::Status Exhausted();

  // For loops that copy strings, and cannot stop to look. The work must use only the standard
  // containers: Protobuf's messages and Abseil's maps do not survive an exception.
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

  // For operator new.
  static void NoteAllocation(size_t bytes) {
    thread_local size_t until_check = kBytesPerCheck;
    if (IsDue(bytes, until_check)) [[unlikely]]
      Inspect(bytes);
  }
  // For memory that the caller can do without. It may take `margin` beyond the limit.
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
