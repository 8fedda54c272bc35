#ifndef PARTITA_TESTS_SIMULATOR_MEMORY_H_
#define PARTITA_TESTS_SIMULATOR_MEMORY_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "kernels/gpu/driver.h"

namespace partita::simulator {

// The memory of a simulated GPU. Its addresses fault if the host uses them, and are never reused.
// New blocks hold NaNs. Thread-safe.
class Memory {
 public:
  explicit Memory(size_t capacity) : capacity_(capacity) {}
  ~Memory();

  size_t capacity() const { return capacity_; }

  absl::StatusOr<void*> Allocate(size_t bytes);
  void Free(void* address);
  gpu::PinnedMemory AllocatePinned(size_t bytes);

  // The real bytes from an address to the end of its block.
  std::span<std::byte> From(const void* address);
  // Checks the device side and the pinned side of a copy, and returns the real address of the
  // former.
  std::byte* ForCopy(const void* address, const void* pinned, size_t bytes);
  // Aborts if the guard bytes around a whole block have been overwritten.
  static void CheckGuards(std::span<std::byte> block);

 private:
  const size_t capacity_;
  std::mutex mutex_;
  size_t in_use_ = 0;
  // Each block has guard bytes at both ends.
  std::map<uintptr_t, std::vector<std::byte>> blocks_;
  std::map<const std::byte*, std::vector<std::byte>> pinned_;
};

}  // namespace partita::simulator

#endif  // PARTITA_TESTS_SIMULATOR_MEMORY_H_
