// What the store needs to know when replicas share its storage. A lone daemon uses none of it.

#ifndef PARTITA_SERVER_STATE_TRANSACTION_OWNERSHIP_H_
#define PARTITA_SERVER_STATE_TRANSACTION_OWNERSHIP_H_

#include <chrono>
#include <cstdint>
#include <map>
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

// Containers are owned in groups: a realm and the first part of a name, so "native/shop" for
// "native/shop/orders" and its replies. Empty for those of a private realm, or of none.
std::string_view GroupOf(std::string_view container);

// Unlike the steady clock, it goes on while the machine is suspended.
struct LeaseClock {
  using Time = std::chrono::nanoseconds;
  static Time Now();
};

// What this replica has of one group. The store's mutex guards it.
struct ShardLease {
  enum class State : uint8_t { kAbsent, kOwned, kLeaving };

  std::string group;
  State state = State::kAbsent;
  // That of its lease, unless it is absent.
  int64_t token = 0;
  // The commit at which it last came or went. What a call saw before that is void.
  uint64_t since = 0;
  // The containers that may be read without the lease, and until when.
  std::map<std::string, LeaseClock::Time, std::less<>> copies;
};

// For a request that another replica could answer.
struct Redirect {
  // Another replica has sent it here.
  bool is_forwarded = false;
  // A part of it has been applied here, so it must not be sent on.
  bool has_committed = false;
  // Set if it has failed because it belongs to that replica, which has these groups.
  int64_t owner = 0;
  std::vector<std::string> groups;
};

// Decides which replica has a group. Thread-safe.
class Ownership {
 public:
  virtual ~Ownership() = default;

  // Succeeds once this replica has owned them all, which it may cease to do at any time. With no
  // referral, the call can run only here.
  virtual absl::Status AcquireLeases(std::span<const std::string> groups,
                                     const Cancellation& cancellation, Redirect* redirect) = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_OWNERSHIP_H_
