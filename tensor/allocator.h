#ifndef PARTITA_TENSOR_ALLOCATOR_H_
#define PARTITA_TENSOR_ALLOCATOR_H_

#include <atomic>
#include <cstddef>
#include <limits>

namespace partita {

// A source of tensor memory. It is thread-safe, and must outlive its tensors.
class Allocator {
 public:
  static constexpr size_t kAlignment = 64;

  virtual ~Allocator() = default;

  // Returns null if the memory is not available.
  virtual void* Allocate(size_t bytes) = 0;
  virtual void Free(void* memory, size_t bytes) = 0;

  // The number of bytes that could still be allocated. A kernel checks it before it builds
  // something large outside a tensor.
  virtual size_t available() const = 0;
};

// Allocates from the heap, up to a budget in bytes.
class HostAllocator final : public Allocator {
 public:
  explicit HostAllocator(size_t budget = std::numeric_limits<size_t>::max() / 2)
      : budget_(budget) {}

  // An allocator without a budget, for clients, tests and small constants.
  static HostAllocator& Default();

  void* Allocate(size_t bytes) override;
  void Free(void* memory, size_t bytes) override;
  size_t available() const override;

  size_t budget() const { return budget_; }
  size_t in_use() const { return in_use_.load(std::memory_order_relaxed); }

 private:
  const size_t budget_;
  std::atomic<size_t> in_use_ = 0;
};

}  // namespace partita

#endif  // PARTITA_TENSOR_ALLOCATOR_H_
