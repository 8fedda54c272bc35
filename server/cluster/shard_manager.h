#ifndef PARTITA_SERVER_CLUSTER_SHARD_MANAGER_H_
#define PARTITA_SERVER_CLUSTER_SHARD_MANAGER_H_

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "server/cluster/lease_table.h"
#include "server/cluster/membership.h"
#include "server/state/storage/postgres/postgres_storage.h"
#include "server/state/transaction/journal.h"
#include "server/state/transaction/request_log.h"

namespace partita {

// The parts of a replica's state layer. They outlive the cluster.
struct LocalState {
  ResourceStore& store;
  Journal& journal;
  RequestLog& requests;
  Allocator& allocator;
};

// Loads groups of containers (shards) onto this replica, and hands them over to others.
// Thread-safe.
class ShardManager {
 public:
  struct Counts {
    int64_t taken = 0;
    int64_t handed_over = 0;
  };
  using Pin = std::shared_ptr<void>;
  // Returns once this replica has the functions of that version of the catalog.
  using CatchUp = std::function<absl::Status(int64_t version)>;

  ShardManager(const ReplicaSettings& settings, LocalState local, const Membership& membership,
               LeaseTable& leases, CatchUp catch_up)
      : settings_(settings),
        local_(local),
        membership_(membership),
        leases_(leases),
        catch_up_(std::move(catch_up)) {}
  ~ShardManager() { Stop(); }

  void Start();
  void Stop();

  // Acquires and loads those of the groups that no other replica holds, and succeeds even if some
  // are held. A load goes on if its caller gives up, so that short deadlines cannot keep a large
  // group from ever loading.
  absl::Status Take(std::span<const std::string> groups, const Cancellation& cancellation);
  // Whether the group is being loaded or released.
  bool IsMoving(const std::string& group) const;
  // While such a pin lives, unplaced groups, or empty ones, are not released for being idle.
  Pin PinUnplaced() { return PinWith(unplaced_pins_); }
  Pin PinEmpty() { return PinWith(empty_pins_); }

  // Wakes the balancer, which hands over the groups that belong elsewhere, and takes the orphans
  // that belong here.
  void Rebalance() const { balancer_.Wake(); }
  // Hands over all placed groups at once, even if that loses state that is only in memory. A group
  // that is still loading follows at a later heartbeat.
  void Vacate();
  // Evicts every group, after this replica has been expelled.
  void LoseAll();

  Counts counts() const { return {.taken = taken_, .handed_over = handed_over_}; }

 private:
  struct Move {
    std::optional<absl::Status> outcome;
  };
  enum class Departure : uint8_t { kIdle, kMisplaced, kForced };

  static Pin PinWith(std::atomic<int>& count);
  bool IsPlaced(std::string_view group) const {
    return !group.starts_with(settings_.unplaced_prefix);
  }
  // Queues a load of the group, or returns the move that is under way. Null if the group is here.
  // Needs the mutex.
  std::shared_ptr<Move> Request(const std::string& group, bool is_urgent);
  void Finish(const std::string& group, const absl::Status& outcome);
  void ServeLoads();
  absl::Status Load(const std::string& group, PostgresStorage& storage);
  // Returns the stored bytes of the unplaced groups, other than this one and those that are here.
  absl::StatusOr<int64_t> MeasureUnplaced(const std::string& group, PostgresStorage& storage) const;
  void Balance();
  void Release(std::vector<std::string> groups, Departure departure);

  const ReplicaSettings& settings_;
  const LocalState local_;
  const Membership& membership_;
  LeaseTable& leases_;
  const CatchUp catch_up_;
  std::atomic<int> unplaced_pins_ = 0;
  std::atomic<int> empty_pins_ = 0;
  std::atomic<int64_t> taken_ = 0;
  std::atomic<int64_t> handed_over_ = 0;

  // `term_` counts the times that all leases were lost. A group is adopted only in the term in
  // which it was acquired.
  std::mutex term_mutex_;
  int64_t term_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::shared_ptr<Move>> moves_;
  std::deque<std::string> wanted_;
  bool is_stopping_ = false;
  std::vector<std::thread> loaders_;

  // Held by the balancer and by Vacate, since each would skip the groups that the other is
  // releasing.
  std::mutex release_mutex_;
  // Since when each group has been idle. Only the balancer uses it.
  std::map<std::string, LeaseClock::Time> idle_since_;
  Worker balancer_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_SHARD_MANAGER_H_
