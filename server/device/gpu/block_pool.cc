#include "server/device/gpu/block_pool.h"

#include <algorithm>
#include <bit>

#include "tensor/errors.h"

namespace partita::gpu {

std::optional<Block> FreeBlocks::Take(size_t bytes) {
  const auto found = blocks_.lower_bound({.bytes = bytes});
  if (found == blocks_.end() || found->bytes != bytes) return std::nullopt;
  return blocks_.extract(found).value();
}

BlockPool::~BlockPool() { FreeIdle(); }

size_t BlockPool::SizeClass(size_t bytes) {
  const size_t step = std::max(Driver::kAlignment, std::bit_floor(bytes) / 8);
  return std::max(step, (bytes + step - 1) / step * step);
}

size_t BlockPool::in_use() const {
  const std::lock_guard lock(mutex_);
  return in_use_;
}

absl::StatusOr<Block> BlockPool::Take(int stream_set, size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (const std::optional<Block> idle = idle_[stream_set].Take(bytes)) {
    idle_bytes_ -= bytes;
    in_use_ += bytes;
    return *idle;
  }
  absl::StatusOr<void*> address = AllocateWithinBudget(bytes);
  // The cache is not emptied for a request that could not be met even then.
  if (absl::IsResourceExhausted(address.status()) && bytes <= budget_ - in_use_) {
    FreeIdle();
    address = AllocateWithinBudget(bytes);
  }
  RETURN_IF_ERROR(address.status());
  in_use_ += bytes;
  return Block{.bytes = bytes, .address = *address};
}

void BlockPool::Give(int stream_set, Block block) {
  const std::lock_guard lock(mutex_);
  idle_[stream_set].Add(block);
  idle_bytes_ += block.bytes;
  in_use_ -= block.bytes;
}

absl::StatusOr<void*> BlockPool::AllocateWithinBudget(size_t bytes) {
  if (bytes <= budget_ - in_use_ - idle_bytes_) return driver_.Allocate(bytes);
  return ResourceExhausted("out of memory on the GPU: ", bytes, " bytes are needed, and ",
                           budget_ - in_use_, " of ", budget_, " are free");
}

void BlockPool::FreeIdle() {
  for (auto& [stream_set, blocks] : idle_) {
    for (const Block& block : blocks.TakeAll()) driver_.Free(block.address);
  }
  idle_bytes_ = 0;
}

}  // namespace partita::gpu
