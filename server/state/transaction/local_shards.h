#ifndef PARTITA_SERVER_STATE_TRANSACTION_LOCAL_SHARDS_H_
#define PARTITA_SERVER_STATE_TRANSACTION_LOCAL_SHARDS_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "server/state/transaction/cell_table.h"

namespace partita {

// What the cluster layer sees of a store: which groups this replica owns, and its read-only copies
// of containers that others own. The cells of all other groups are empty. Groups arrive and leave
// through the Journal. Thread-safe.
class LocalShards {
 public:
  explicit LocalShards(Synchronized<CellTable>& cells) : cells_(cells) {}

  // Makes the store one replica's. It must precede the first cell.
  void ShareThrough(Ownership& ownership);
  // Needs ShareThrough.
  Ownership& ownership() const { return *ownership_; }

  // Until that time, no other replica can own what this one does.
  void set_lease_end(LeaseClock::Time end) { lease_end_ = end; }
  bool has_lease() const { return LeaseClock::Now() < lease_end_.load(); }

  // These three do not check whether the lease has expired.
  bool Owns(std::string_view group) { return TokenOf(group) != 0; }
  // Returns the group's fencing token, or zero unless this replica owns the group.
  int64_t TokenOf(std::string_view group);
  std::vector<std::string> OwnedGroups();

  // Whether the group has no resources other than replies.
  bool IsEmpty(std::string_view group);
  // Whether a call that may write holds or awaits a lock in the group.
  bool IsInUse(std::string_view group);

  // Applies changes to the copy of another replica's container, and lets it be read until `end`. A
  // null state is a deleted resource. Returns false if the changes cannot be used, in which case
  // the next update must be whole.
  bool UpdateCopy(const std::string& container, std::vector<LoadedRecords::Resource> changes,
                  bool is_whole, LeaseClock::Time end);
  // Lets a container that this replica owns serve as a copy for that long, in case the lease
  // expires. Returns false if this replica does not own it.
  bool RenewOwnedCopy(const std::string& container, std::chrono::nanoseconds duration);
  // Stops reads of the copy until it is next updated or renewed.
  void ExpireCopy(const std::string& container);
  void DropCopy(const std::string& container);

 private:
  Synchronized<CellTable>& cells_;
  Ownership* ownership_ = nullptr;
  std::atomic<LeaseClock::Time> lease_end_{};
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_LOCAL_SHARDS_H_
