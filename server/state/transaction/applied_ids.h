#ifndef PARTITA_SERVER_STATE_TRANSACTION_APPLIED_IDS_H_
#define PARTITA_SERVER_STATE_TRANSACTION_APPLIED_IDS_H_

#include <chrono>
#include <cstdint>
#include <deque>

#include "absl/container/flat_hash_set.h"

namespace partita {

// The hashes of the ids of applied requests whose replies were evicted early, at about ten bytes
// each. They expire a generation at a time, oldest first.
class AppliedIds {
 public:
  // The most that Abseil keeps in 2^19 slots.
  static constexpr size_t kGenerationSize = 458'000;
  static constexpr size_t kMaxGenerations = 32;

  // Ids must be added in order of time.
  void Add(uint64_t hash, std::chrono::sys_seconds time);
  // Drops the generations whose ids are all older than that.
  void Expire(std::chrono::sys_seconds oldest_wanted);
  bool Contains(uint64_t hash) const;

 private:
  struct Generation {
    std::chrono::sys_seconds first;
    std::chrono::sys_seconds last;
    absl::flat_hash_set<uint64_t> hashes;
  };

  std::deque<Generation> generations_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_APPLIED_IDS_H_
