// Which replica owns which containers, when replicas share one storage. A lone daemon uses none of
// this. The unit of ownership is a shard of containers, which the docs and the schema call a group.

#ifndef PARTITA_SERVER_STATE_TRANSACTION_OWNERSHIP_H_
#define PARTITA_SERVER_STATE_TRANSACTION_OWNERSHIP_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "kernels/framework/cancellation.h"

namespace partita {

// Sessions and models may have realms of their own, whose names start with this. No other replica
// knows of them.
inline constexpr std::string_view kPrivateRealmPrefix = "private-";

// Returns the container's group, which is its realm and the first part of its name: "native/shop"
// for "native/shop/orders" and for its replies. Empty for a private realm or an anonymous resource.
std::string_view GroupOf(std::string_view container);

// The clock of leases. Unlike the steady clock, it runs on while the machine is suspended.
struct LeaseClock {
  using Time = std::chrono::nanoseconds;
  static Time Now();
};

// This replica's hold on one group. The store's mutex guards it.
struct ShardLease {
  enum class State : uint8_t { kAbsent, kOwned, kLeaving };

  bool HasFreshCopy(std::string_view container) const;

  std::string group;
  State state = State::kAbsent;
  // The fencing token of the lease, unless the group is absent.
  int64_t token = 0;
  // The commit at which the group last arrived or left. Older snapshots of it are invalid.
  uint64_t since = 0;
  // The containers of which a read-only copy may be served without the lease, and until when.
  std::map<std::string, LeaseClock::Time, std::less<>> copies;
};

// The ShardLease of each group that this replica has met. The store's mutex guards it.
class ShardTable {
 public:
  using Leases = std::map<std::string, std::shared_ptr<ShardLease>, std::less<>>;

  // Until this is called, no container is shared.
  void StartSharing() { is_shared_ = true; }
  // Finds or adds the lease of the container's group. Null if replicas do not share the container.
  std::shared_ptr<ShardLease> Of(std::string_view container);
  const Leases& leases() const { return leases_; }

 private:
  void SweepUnusedLeases();

  bool is_shared_ = false;
  Leases leases_;
  size_t sweep_at_size_ = 0;
};

// The failure of a call whose group was handed over while it ran.
absl::Status ContainerHasLeft();

// Goes with a request that another replica could answer, and says whether to forward it.
struct Redirect {
  // Another replica has forwarded the request here.
  bool is_forwarded = false;
  // A part of the request has been committed here, so it must not be forwarded.
  bool has_committed = false;
  // Set if the request has failed because that replica owns these groups.
  int64_t owner = 0;
  std::vector<std::string> groups;
};

// Decides which replica owns a group. Thread-safe.
class Ownership {
 public:
  virtual ~Ownership() = default;

  // Succeeds once this replica has owned all the groups, which it may cease to do at any time. If
  // `redirect` is null, the call can run only here.
  virtual absl::Status AcquireLeases(std::span<const std::string> groups,
                                     const Cancellation& cancellation, Redirect* redirect) = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_OWNERSHIP_H_
