#include "server/runtime/call_positions.h"

#include <algorithm>
#include <utility>

namespace partita {

uint64_t CallPositions::Reserve(const std::shared_ptr<RandomStream>& stream, uint64_t count) {
  if (count == 0) return stream->Reserve(0);
  auto& [taken, spare] = draws_[stream];
  uint64_t first = 0;
  if (!spare.empty() && spare.back().count >= count) {
    first = std::exchange(spare.back().first, spare.back().first + count);
    spare.back().count -= count;
    if (spare.back().count == 0) spare.pop_back();
  } else {
    first = stream->Reserve(count);
  }
  if (!taken.empty() && taken.back().first + taken.back().count == first) {
    taken.back().count += count;
  } else {
    taken.push_back({.first = first, .count = count});
  }
  return first;
}

void CallPositions::Rewind() {
  for (auto& [stream, draws] : draws_) {
    std::vector<Range> ranges = std::exchange(draws.taken, {});
    ranges.insert(ranges.end(), draws.spare.begin(), draws.spare.end());
    std::ranges::sort(ranges, std::greater(), &Range::first);
    draws.spare.clear();
    for (const Range& range : ranges) {
      if (!stream->GiveBack(range.first, range.count)) draws.spare.push_back(range);
    }
  }
}

}  // namespace partita
