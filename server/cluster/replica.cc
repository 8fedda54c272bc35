#include "server/cluster/replica.h"

#include <algorithm>

#include "formats/io/bytes.h"

namespace partita {
namespace {

// The hash must be the same in every release, since a rolling upgrade mixes them. CRC is linear, so
// SplitMix64's finaliser mixes it.
uint64_t Affinity(std::string_view group, const Replica& replica) {
  uint64_t bits = uint64_t{Crc32c(group)} << 32 | Crc32c(replica.name);
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

}  // namespace

const Replica* Replicas::Find(int64_t id) const {
  const auto found = std::ranges::find(all, id, &Replica::id);
  return found != all.end() ? &*found : nullptr;
}

const Replica* Replicas::PlaceOf(std::string_view group) const {
  const auto rank = [&](const Replica& replica) {
    return std::tuple(!replica.is_leaving, Affinity(group, replica), replica.id);
  };
  const auto best = std::ranges::max_element(all, {}, rank);
  return best != all.end() && !best->is_leaving ? &*best : nullptr;
}

}  // namespace partita
