#include "tensor/allocator.h"

#include <algorithm>
#include <new>

#include "absl/base/no_destructor.h"
#include "tensor/call_budget.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

// Scalars and shapes are not counted: threads would contend for the counter on
// every small op.
constexpr size_t kUncountedBytes = 128;

}  // namespace

HostAllocator& HostAllocator::Default() {
  static absl::NoDestructor<HostAllocator> allocator;
  return *allocator;
}

void* HostAllocator::Allocate(size_t bytes) {
  const size_t counted = bytes > kUncountedBytes ? bytes : 0;
  if (counted > 0) {
    // The default allocator is exempt from the heap guard, because its users assume that it
    // succeeds.
    if (counted > CallBudget::Left() || (this != &Default() && !HeapGuard::Fits(counted)))
      return nullptr;
    size_t used = in_use();
    do {
      if (counted > budget_ - used) return nullptr;
    } while (!in_use_.compare_exchange_weak(used, used + counted, std::memory_order_relaxed));
  }
  void* memory = ::operator new(bytes, std::align_val_t{kAlignment}, std::nothrow);
  if (memory == nullptr) {
    in_use_.fetch_sub(counted, std::memory_order_relaxed);
  } else if (counted > 0) {
    CallBudget::Take(counted);
  }
  return memory;
}

void HostAllocator::Free(void* memory, size_t bytes) {
  ::operator delete(memory, std::align_val_t{kAlignment});
  if (bytes <= kUncountedBytes) return;
  in_use_.fetch_sub(bytes, std::memory_order_relaxed);
  CallBudget::GiveBack(bytes);
}

size_t HostAllocator::available() const {
  return std::min(budget_ - std::min(budget_, in_use()), CallBudget::Left());
}

}  // namespace partita
