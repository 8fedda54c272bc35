#include "server/state/transaction/ownership.h"

#include <ctime>

#include "absl/strings/strip.h"
#include "server/state/storage/durability.h"

namespace partita {

std::string_view GroupOf(std::string_view container) {
  absl::ConsumePrefix(&container, kRequestsPrefix);
  if (container.starts_with(kPrivateRealmPrefix)) return {};
  return container.substr(0, container.find('/', container.find('/') + 1));
}

LeaseClock::Time LeaseClock::Now() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

bool ShardLease::HasFreshCopy(std::string_view container) const {
  const auto copy = copies.find(container);
  return copy != copies.end() && LeaseClock::Now() < copy->second;
}

std::shared_ptr<ShardLease> ShardTable::Of(std::string_view container) {
  const std::string_view group = is_shared_ ? GroupOf(container) : "";
  if (group.empty()) return nullptr;
  if (const auto found = leases_.find(group); found != leases_.end()) return found->second;
  if (leases_.size() >= sweep_at_size_) SweepUnusedLeases();
  auto shard_lease = std::make_shared<ShardLease>(ShardLease{.group = std::string(group)});
  leases_.emplace(group, shard_lease);
  return shard_lease;
}

void ShardTable::SweepUnusedLeases() {
  std::erase_if(leases_, [](const auto& entry) {
    const std::shared_ptr<ShardLease>& shard_lease = entry.second;
    return shard_lease.use_count() == 1 && shard_lease->state == ShardLease::State::kAbsent &&
           shard_lease->copies.empty();
  });
  sweep_at_size_ = 2 * leases_.size() + 64;
}

absl::Status ContainerHasLeft() {
  return absl::UnavailableError("the container has just left this replica; try again");
}

}  // namespace partita
