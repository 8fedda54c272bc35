#include "tensor/heap_guard.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <charconv>
#include <utility>

namespace partita {
namespace {

uint64_t limit_bytes = 0;
void (*release_freed)() = nullptr;
// The result of the most recent measurement.
std::atomic<bool> is_over_limit = false;
thread_local bool throws_here = false;

}  // namespace

HeapGuard::Scope::Scope(bool throws) : outer_(std::exchange(throws_here, throws)) {}

HeapGuard::Scope::~Scope() { throws_here = outer_; }

void HeapGuard::Start(uint64_t limit, void (*release)()) {
  limit_bytes = limit;
  release_freed = release;
  // Opens the file while there are descriptors to spare.
  ResidentBytes();
}

uint64_t HeapGuard::limit() { return limit_bytes; }

bool HeapGuard::Throws() { return throws_here; }

absl::Status HeapGuard::Exhausted() {
  return absl::ResourceExhaustedError("the daemon is out of memory; see --resident_limit_mb");
}

bool HeapGuard::Reset() {
  is_alarmed = false;
  return !is_over_limit.load(std::memory_order_relaxed) || HasRoom(0, 0);
}

void HeapGuard::Inspect(size_t bytes) {
  if (HasRoom(bytes, 0)) return;
  if (throws_here) throw std::bad_alloc();
  is_alarmed = true;
}

// This must not allocate, because operator new calls it.
uint64_t HeapGuard::ResidentBytes() {
  static const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  std::array<char, 128> text{};
  const ssize_t length = pread(file, text.data(), text.size(), 0);
  // The first field is the size of the address space, and the second is the resident set.
  uint64_t pages = 0;
  const char* next = text.data();
  for (int field = 0; field < 2 && next < text.data() + length; ++field)
    next = std::from_chars(next, text.data() + length, pages).ptr + 1;
  return pages * sysconf(_SC_PAGESIZE);
}

bool HeapGuard::HasRoom(size_t bytes, uint64_t margin) {
  if (limit_bytes == 0) return true;
  const auto fits = [&] {
    const uint64_t resident = ResidentBytes();
    is_over_limit = resident > limit_bytes;
    return bytes <= limit_bytes && resident + bytes <= limit_bytes + margin;
  };
  if (fits()) return true;
  release_freed();
  return fits();
}

}  // namespace partita
