#include "server/state/transaction/applied_ids.h"

#include <algorithm>

namespace partita {

void AppliedIds::Add(uint64_t hash, std::chrono::sys_seconds time) {
  // No id is kept for much longer than it should be.
  constexpr std::chrono::minutes kGenerationSpan(1);
  if (generations_.empty() || generations_.back().hashes.size() == kGenerationSize ||
      time - generations_.back().first > kGenerationSpan) {
    if (generations_.size() == kMaxGenerations) generations_.pop_front();
    generations_.push_back({.first = time, .last = time});
  }
  generations_.back().last = std::max(generations_.back().last, time);
  generations_.back().hashes.insert(hash);
}

void AppliedIds::Expire(std::chrono::sys_seconds oldest_wanted) {
  while (!generations_.empty() && generations_.front().last < oldest_wanted)
    generations_.pop_front();
}

bool AppliedIds::Contains(uint64_t hash) const {
  return std::ranges::any_of(generations_, [hash](const Generation& generation) {
    return generation.hashes.contains(hash);
  });
}

}  // namespace partita
