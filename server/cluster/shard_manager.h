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

// Brings groups to this replica, and sends them away. Thread-safe.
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

  // Acquires and loads those that are free, and succeeds whether or not they were. A load goes on
  // if its caller gives up, so that short deadlines cannot keep a large group from ever coming.
  absl::Status Take(std::span<const std::string> groups, const Cancellation& cancellation);
  // Whether it is on its way in or out.
  bool IsMoving(const std::string& group) const;
  // While any such pin lives, unplaced groups stay, or empty ones do.
  Pin PinUnplaced() { return PinWith(unplaced_pins_); }
  Pin PinEmpty() { return PinWith(empty_pins_); }

  // Soon hands over the groups that belong elsewhere, and takes the orphans that belong here.
  void Rebalance() const { balancer_.Wake(); }
  // Hands over all placed groups now, with no regard for what is only in memory. One that is
  // still on its way in follows at a later heartbeat.
  void Vacate();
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
  // Needs the mutex. Null if the group is here.
  std::shared_ptr<Move> Request(const std::string& group, bool is_urgent);
  void Finish(const std::string& group, const absl::Status& outcome);
  void ServeLoads();
  absl::Status Load(const std::string& group, PostgresStorage& storage);
  // What is stored of the unplaced groups, but for this one and those that are here.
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

  // Counts the times that all was lost. A group is adopted only in the term that acquired it.
  std::mutex term_mutex_;
  int64_t term_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::shared_ptr<Move>> moves_;
  std::deque<std::string> wanted_;
  bool is_stopping_ = false;
  std::vector<std::thread> loaders_;

  // Held by the tender and by Vacate, which would skip the groups that the other is releasing.
  std::mutex release_mutex_;
  // Only the tender uses it. Since when each group has had no use.
  std::map<std::string, LeaseClock::Time> idle_since_;
  Worker balancer_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_SHARD_MANAGER_H_
