#include "server/cluster/router.h"

#include <algorithm>

#include "server/cluster/backoff.h"
#include "tensor/errors.h"

namespace partita {
namespace {

constexpr size_t kMaxRoutes = 100'000;
constexpr std::chrono::milliseconds kLongestPause(100);

absl::Status SpansOwners(const std::string& first, const Replica& first_owner,
                         const std::string& second, const Replica& second_owner) {
  return FailedPrecondition(
      "a call cannot span owners, but '", first, "' belongs to the replica ", first_owner.name,
      " and '", second, "' to ", second_owner.name,
      ". Containers whose names are the same up to a slash, such as 'shop/users' and "
      "'shop/orders', always have one owner");
}

absl::Status NeedsAffinity(const std::string& group, const Replica& owner) {
  return FailedPrecondition(
      "'", group, "' is in use on the replica ", owner.name,
      ", and this call cannot be forwarded. Sessions that share a container must connect to one "
      "replica; otherwise name another container, or set isolate_session_state");
}

}  // namespace

void Router::InvalidateRoutes(std::span<const std::string> groups) {
  const std::lock_guard lock(mutex_);
  for (const std::string& group : groups) routes_.erase(group);
}

absl::StatusOr<const Replica*> Router::DestinationOf(const std::string& group,
                                                     const std::shared_ptr<const Replicas>& live,
                                                     bool comes_from_client) {
  const Replica* self = live->Find(settings_.id);
  if (shards_.Owns(group) || shard_manager_.IsMoving(group)) return self;
  std::unique_lock lock(mutex_);
  if (std::exchange(routes_among_, live) != live || routes_.size() >= kMaxRoutes) routes_.clear();
  if (const auto route = routes_.find(group); comes_from_client && route != routes_.end()) {
    // The owner may be gone, since a call with an older view of the cluster may have added the
    // route.
    if (const Replica* owner = live->Find(route->second)) return owner;
  }
  lock.unlock();

  ASSIGN_OR_RETURN(const int64_t holder, leases_.HolderOf(group));
  if (holder != 0) {
    const Replica* owner = live->Find(holder);
    lock.lock();
    if (owner != nullptr && owner != self) routes_[group] = holder;
    return owner;
  }
  // The replica that forwarded the call has chosen this one, by a view that may be newer.
  if (!comes_from_client && self != nullptr && !self->is_leaving) return self;
  const Replica* place = live->PlaceOf(group);
  return place != nullptr ? place : self;
}

absl::StatusOr<const Replica*> Router::DestinationOf(std::span<const std::string> groups,
                                                     const std::shared_ptr<const Replicas>& live,
                                                     bool comes_from_client) {
  ASSIGN_OR_RETURN(const Replica* first, DestinationOf(groups[0], live, comes_from_client));
  for (const std::string& group : groups.subspan(1)) {
    ASSIGN_OR_RETURN(const Replica* other, DestinationOf(group, live, comes_from_client));
    if (first == nullptr || other == nullptr) return nullptr;
    if (other != first) return SpansOwners(groups[0], *first, group, *other);
  }
  return first;
}

absl::Status Router::AcquireLeases(std::span<const std::string> groups,
                                   const Cancellation& cancellation, Redirect* redirect) {
  if (redirect != nullptr && redirect->has_committed)
    return absl::UnavailableError("a container has left this replica in the middle of the request");
  const bool comes_from_client = redirect != nullptr && !redirect->is_forwarded;
  const auto owns = [&](const std::string& group) { return shards_.Owns(group); };
  bool has_doubted = false;
  for (Backoff backoff(settings_, kLongestPause);; backoff.Pause()) {
    RETURN_IF_ERROR(cancellation.Check());
    RETURN_IF_ERROR(membership_.CheckContact());
    const bool is_late = backoff.IsLate();
    const std::shared_ptr<const Replicas> live = membership_.live();
    // What a replica knows without its lease is out of date.
    const absl::StatusOr<const Replica*> destination =
        shards_.has_lease() ? DestinationOf(groups, live, comes_from_client) : nullptr;
    if (absl::IsFailedPrecondition(destination.status())) {
      // The conflict may pass: an idle session's containers are released, and a cached route may be
      // stale.
      if (redirect != nullptr ? has_doubted : is_late) return destination.status();
      InvalidateRoutes(groups);
      has_doubted = true;
    } else if (!destination.ok()) {
      return destination.status();
    } else if (const Replica* owner = *destination; owner != nullptr && owner->id == settings_.id) {
      RETURN_IF_ERROR(shard_manager_.Take(groups, cancellation));
      if (std::ranges::all_of(groups, owns)) return absl::OkStatus();
    } else if (owner != nullptr && redirect != nullptr) {
      redirect->owner = owner->id;
      redirect->groups.assign(groups.begin(), groups.end());
      return Error(absl::StatusCode::kUnavailable, "'", groups[0], "' belongs to ", owner->name);
    } else if (owner != nullptr && is_late) {
      return NeedsAffinity(groups[0], *owner);
    }
    if (is_late) {
      return Error(absl::StatusCode::kUnavailable, "no replica has taken over '", groups[0],
                   "' yet. The call did not run; try again");
    }
  }
}

}  // namespace partita
