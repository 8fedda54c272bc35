#ifndef PARTITA_SERVER_DEVICE_GPU_BLOCK_POOL_H_
#define PARTITA_SERVER_DEVICE_GPU_BLOCK_POOL_H_

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/gpu/driver.h"

namespace partita::gpu {

// A range of GPU memory.
struct Block {
  friend auto operator<=>(const Block&, const Block&) = default;

  size_t bytes = 0;
  void* address = nullptr;
};

// A set of free blocks. What Take returns depends only on which blocks are free, and not on the
// order in which they were added. So a repeated call gets the same addresses, and its commands can
// be replayed.
class FreeBlocks {
 public:
  void Add(Block block) { blocks_.insert(block); }
  std::optional<Block> Take(size_t bytes);
  std::set<Block> TakeAll() { return std::exchange(blocks_, {}); }

 private:
  std::set<Block> blocks_;
};

// A caching allocator for one GPU's memory, up to a budget. It caches blocks that no queued work
// uses, separately for each GpuStreams, whose number is `stream_set`. Thread-safe.
class BlockPool {
 public:
  BlockPool(Driver& driver, size_t budget) : driver_(driver), budget_(budget) {}
  ~BlockPool();

  // Rounds a tensor's size up to a block size. Less than an eighth of a large block is wasted.
  static size_t SizeClass(size_t bytes);

  size_t budget() const { return budget_; }
  // The bytes in blocks that have been taken and not given back.
  size_t in_use() const;

  // `bytes` is a size class. When memory is short, all the idle blocks go back to the driver.
  absl::StatusOr<Block> Take(int stream_set, size_t bytes);
  void Give(int stream_set, Block block);

 private:
  absl::StatusOr<void*> AllocateWithinBudget(size_t bytes);
  void FreeIdle();

  Driver& driver_;
  const size_t budget_;
  mutable std::mutex mutex_;
  std::map<int, FreeBlocks> idle_;
  size_t idle_bytes_ = 0;
  size_t in_use_ = 0;
};

}  // namespace partita::gpu

#endif  // PARTITA_SERVER_DEVICE_GPU_BLOCK_POOL_H_
