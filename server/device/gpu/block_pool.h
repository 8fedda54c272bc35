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

struct Block {
  friend auto operator<=>(const Block&, const Block&) = default;

  size_t bytes = 0;
  void* address = nullptr;
};

// Free blocks. What Take gives depends only on which there are, and not on the order in which they
// came. So a call that repeats gets the same addresses, and its commands can be replayed.
class FreeBlocks {
 public:
  void Add(Block block) { blocks_.insert(block); }
  std::optional<Block> Take(size_t bytes);
  std::set<Block> TakeAll() { return std::exchange(blocks_, {}); }

 private:
  std::set<Block> blocks_;
};

// A GPU's memory, up to a budget. It keeps blocks that no queued work uses, apart for each lane.
// Thread-safe.
class BlockPool {
 public:
  BlockPool(Driver& driver, size_t budget) : driver_(driver), budget_(budget) {}
  ~BlockPool();

  // The size of block for a tensor. Less than an eighth of a large one is wasted.
  static size_t SizeClass(size_t bytes);

  size_t budget() const { return budget_; }
  // In blocks that have been taken and not given back.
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
