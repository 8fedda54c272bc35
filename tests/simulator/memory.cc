#include "tests/simulator/memory.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "absl/log/absl_check.h"

namespace partita::simulator {
namespace {

constexpr size_t kGuardBytes = 256;
constexpr std::byte kPoison{0xff};

// All GPUs share one counter, so an address of one is never valid on another.
uintptr_t NewAddress(size_t bytes) {
  static std::atomic<uintptr_t> next = uintptr_t{1} << 62;
  return next.fetch_add((bytes / gpu::Driver::kAlignment + 1) * gpu::Driver::kAlignment);
}

}  // namespace

Memory::~Memory() { ABSL_CHECK(blocks_.empty() && pinned_.empty()) << "GPU memory has leaked"; }

absl::StatusOr<void*> Memory::Allocate(size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (bytes > capacity_ - in_use_) return absl::ResourceExhaustedError("out of memory on the GPU");
  in_use_ += bytes;
  const uintptr_t address = NewAddress(bytes);
  blocks_[address].assign(bytes + 2 * kGuardBytes, kPoison);
  return std::bit_cast<void*>(address);
}

void Memory::Free(void* address) {
  const std::lock_guard lock(mutex_);
  const auto block = blocks_.extract(std::bit_cast<uintptr_t>(address));
  ABSL_CHECK(!block.empty()) << "a block was freed twice";
  in_use_ -= block.mapped().size() - 2 * kGuardBytes;
}

gpu::PinnedMemory Memory::AllocatePinned(size_t bytes) {
  std::vector<std::byte> buffer(bytes, kPoison);
  std::byte* address = buffer.data();
  const std::lock_guard lock(mutex_);
  pinned_.emplace(address, std::move(buffer));
  return {address, [this](const std::byte* freed) {
            const std::lock_guard later_lock(mutex_);
            pinned_.erase(freed);
          }};
}

std::span<std::byte> Memory::From(const void* address) {
  const std::lock_guard lock(mutex_);
  const auto after = blocks_.upper_bound(std::bit_cast<uintptr_t>(address));
  ABSL_CHECK(after != blocks_.begin()) << "the address is not in this GPU's memory";
  auto& [start, bytes] = *std::prev(after);
  const size_t offset = std::bit_cast<uintptr_t>(address) - start;
  const size_t size = bytes.size() - 2 * kGuardBytes;
  ABSL_CHECK_LT(offset, size) << "the address has been freed, or is another GPU's";
  return std::span(bytes).subspan(kGuardBytes + offset, size - offset);
}

std::byte* Memory::ForCopy(const void* address, const void* pinned, size_t bytes) {
  const std::span<std::byte> rest = From(address);
  ABSL_CHECK_LE(bytes, rest.size());
  const auto* host = static_cast<const std::byte*>(pinned);
  const std::lock_guard lock(mutex_);
  const auto after = pinned_.upper_bound(host);
  ABSL_CHECK(after != pinned_.begin() &&
             host + bytes <= std::to_address(std::prev(after)->second.end()))
      << "the host's side of a copy is not pinned";
  return rest.data();
}

void Memory::CheckGuards(std::span<std::byte> block) {
  for (const std::byte* guard : {block.data() - kGuardBytes, block.data() + block.size()})
    ABSL_CHECK_EQ(std::count(guard, guard + kGuardBytes, kPoison), kGuardBytes) << "a stray write";
}

}  // namespace partita::simulator
