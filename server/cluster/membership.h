#ifndef PARTITA_SERVER_CLUSTER_MEMBERSHIP_H_
#define PARTITA_SERVER_CLUSTER_MEMBERSHIP_H_

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "server/cluster/replica.h"
#include "server/cluster/settings.h"
#include "server/device/worker.h"

namespace partita {

// Keeps this replica's row in PostgreSQL alive with heartbeats, and reads the other replicas' rows.
// A replica's leases last as long as its row, so one update renews them all. They pass on only when
// some replica deletes an expired row, and the row's lock orders that against a late renewal.
// Thread-safe.
class Membership {
 public:
  struct Hooks {
    // Called when this replica's row has been deleted, and with it every lease. The row is inserted
    // again once this returns.
    std::function<void()> expelled;
    // Called after each heartbeat.
    std::function<void(int64_t catalog_version)> heard;
  };

  Membership(const ReplicaSettings& settings, LocalShards& shards, Hooks hooks);

  absl::Status Join(Replica self);
  // Tells the others to place no more groups here.
  void BeginLeaving();
  // Gives up the row and its leases, if PostgreSQL is there.
  void Leave();

  // Tells the others that this replica has applied the catalog up to that version.
  void Acknowledge(int64_t catalog_version);

  // Returns the live replicas. The pointer stays the same until they change.
  std::shared_ptr<const Replicas> live() const;
  // Replaces the observer, which runs after the live replicas have changed. It must not block.
  void Observe(std::function<void()> observer) const;
  // Fails if the lease has run out and PostgreSQL cannot renew it.
  absl::Status CheckContact() const;
  // Whether the lease has expired but PostgreSQL answers, so that it may be back in a moment. Until
  // then the catalog may be stale.
  bool IsCatchingUp() const { return !shards_.has_lease() && CheckContact().ok(); }
  absl::Status AwaitCatchingUp() const;

 private:
  // These need `beat_mutex_`.
  absl::Status Beat();
  absl::Status Renew();
  // Updates the live replicas, and returns the catalog's version.
  absl::StatusOr<int64_t> ReadOthers(bool may_expel);
  absl::Status RenewAndRead();
  void ExtendLease();
  absl::Status ExpelExpired();

  const ReplicaSettings& settings_;
  LocalShards& shards_;
  const Hooks hooks_;
  std::atomic<int64_t> catalog_version_ = 0;

  std::mutex beat_mutex_;
  postgres::Connection connection_;
  Replica self_;
  LeaseClock::Time last_renewal_{};
  LeaseClock::Time expels_after_{};
  // After the lease has expired, the version of the catalog that must be applied before state is
  // served again.
  std::optional<int64_t> needed_version_;

  // Held while the observer runs.
  mutable std::mutex observer_mutex_;
  mutable std::function<void()> observer_ = [] {};

  mutable std::mutex mutex_;
  std::shared_ptr<const Replicas> live_ = std::make_shared<const Replicas>();
  // Why the last heartbeat failed, or empty.
  std::string failure_;
  Worker worker_;
};

// Makes every replica send its next heartbeat at once, and so learn what has changed.
inline constexpr const char* kNotifyReplicas = "NOTIFY partita";

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_MEMBERSHIP_H_
