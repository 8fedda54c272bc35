#ifndef PARTITA_SERVER_DEVICE_TIMINGS_H_
#define PARTITA_SERVER_DEVICE_TIMINGS_H_

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdint>
#include <mutex>

namespace partita {

// A histogram of durations. Each bucket's upper bound is twice that of the one before.
struct Timings {
  static constexpr std::chrono::nanoseconds kFirstBound = std::chrono::microseconds(16);
  // The last bucket has no upper bound, and starts at about two minutes.
  static constexpr int kBuckets = 25;

  static std::chrono::nanoseconds BoundOf(int bucket) { return kFirstBound * (1 << bucket); }

  void Add(std::chrono::nanoseconds time) {
    const uint64_t steps = std::max<int64_t>(time.count() - 1, 0) / kFirstBound.count();
    ++buckets[std::min<int>(std::bit_width(steps), kBuckets - 1)];
    ++count;
    total += time;
    longest = std::max(longest, time);
  }

  // Returns a time that at least this share of the durations do not exceed.
  std::chrono::nanoseconds Quantile(double share) const {
    int64_t seen = 0;
    for (int bucket = 0; bucket < kBuckets - 1; ++bucket) {
      seen += buckets[bucket];
      if (seen >= share * count) return std::min(BoundOf(bucket), longest);
    }
    return longest;
  }

  std::array<int64_t, kBuckets> buckets{};
  int64_t count = 0;
  std::chrono::nanoseconds total{0};
  std::chrono::nanoseconds longest{0};
};

// Timings behind a mutex.
class SharedTimings {
 public:
  void AddSince(std::chrono::steady_clock::time_point start) {
    const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
    const std::lock_guard lock(mutex_);
    timings_.Add(time);
  }

  Timings Read() const {
    const std::lock_guard lock(mutex_);
    return timings_;
  }

 private:
  mutable std::mutex mutex_;
  Timings timings_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_DEVICE_TIMINGS_H_
