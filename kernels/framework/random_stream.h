#ifndef PARTITA_KERNELS_FRAMEWORK_RANDOM_STREAM_H_
#define PARTITA_KERNELS_FRAMEWORK_RANDOM_STREAM_H_

#include <atomic>
#include <cstdint>
#include <memory>

namespace partita {

// The position of a stateful random op in its counter-based stream of random bits. Thread-safe.
class RandomStream {
 public:
  RandomStream();

  // The seeds to use if the op has none of its own.
  uint64_t seed() const { return seed_; }
  uint64_t seed2() const { return seed2_; }

  // Reserves the next `count` blocks of 128 bits, and returns the number of the first.
  uint64_t Reserve(uint64_t count) { return next_.fetch_add(count, std::memory_order_relaxed); }
  // Undoes a reservation. Returns false if later blocks have been reserved since.
  bool GiveBack(uint64_t first, uint64_t count) {
    uint64_t end = first + count;
    return next_.compare_exchange_strong(end, first, std::memory_order_relaxed);
  }

 private:
  uint64_t seed_;
  uint64_t seed2_;
  std::atomic<uint64_t> next_ = 0;
};

// Decides where in their streams a call's seeded ops draw, so that a call that restarts can draw
// the same numbers again. One thread at a time.
class StreamPositions {
 public:
  virtual ~StreamPositions() = default;

  // As RandomStream::Reserve.
  virtual uint64_t Reserve(const std::shared_ptr<RandomStream>& stream, uint64_t count) = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_RANDOM_STREAM_H_
