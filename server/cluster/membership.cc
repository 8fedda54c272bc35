#include "server/cluster/membership.h"

#include "server/cluster/backoff.h"
#include "tensor/errors.h"

namespace partita {
namespace {

using postgres::Rows;
using postgres::Text;

// A heartbeat that gets no answer must fail by the time that the lease ends, because calls wait
// from then until it does.
postgres::Options HeartbeatOptions(const ReplicaSettings& settings, const LocalShards& shards) {
  postgres::Options options = settings.ConnectionOptions(shards);
  options.patience = settings.lease / 2;
  return options;
}

}  // namespace

Membership::Membership(const ReplicaSettings& settings, LocalShards& shards, Hooks hooks)
    : settings_(settings),
      shards_(shards),
      hooks_(std::move(hooks)),
      connection_(HeartbeatOptions(settings, shards)) {}

absl::Status Membership::Join(Replica self) {
  {
    const std::lock_guard lock(beat_mutex_);
    self_ = std::move(self);
    self_.id = settings_.id;
    RETURN_IF_ERROR(FromPostgres(Beat()));
  }
  worker_.Start("partita-beat", [this]() -> Worker::Rest {
    const std::lock_guard lock(beat_mutex_);
    connection_.TakeNotifications();
    if (!Beat().ok()) return {.time = settings_.tick() / 5};
    if (connection_.TakeNotifications()) return {.time = {}};
    return {.time = settings_.tick(), .descriptor = connection_.descriptor()};
  });
  return absl::OkStatus();
}

void Membership::BeginLeaving() {
  const std::lock_guard lock(beat_mutex_);
  self_.is_leaving = true;
  if (CheckContact().ok() && Beat().ok()) connection_.Query(kNotifyReplicas).IgnoreError();
}

void Membership::Leave() {
  worker_.Stop();
  const std::lock_guard lock(beat_mutex_);
  const bool has_lease = shards_.has_lease();
  shards_.set_lease_end({});
  if (has_lease &&
      connection_.Query("DELETE FROM partita_replicas WHERE id = $1", {settings_.id}).ok())
    connection_.Query(kNotifyReplicas).IgnoreError();
}

void Membership::Acknowledge(int64_t catalog_version) {
  if (catalog_version_.exchange(catalog_version) != catalog_version) worker_.Wake();
}

std::shared_ptr<const Replicas> Membership::live() const {
  const std::lock_guard lock(mutex_);
  return live_;
}

void Membership::Observe(std::function<void()> observer) const {
  const std::lock_guard lock(observer_mutex_);
  observer_ = std::move(observer);
}

absl::Status Membership::CheckContact() const {
  if (shards_.has_lease()) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  if (failure_.empty()) return absl::OkStatus();
  return Error(absl::StatusCode::kUnavailable,
               "this replica cannot reach PostgreSQL, and so serves no state: ", failure_);
}

absl::Status Membership::AwaitCatchingUp() const {
  constexpr std::chrono::milliseconds kLongestPause(5);
  for (Backoff backoff(settings_, kLongestPause); IsCatchingUp(); backoff.Pause()) {
    if (backoff.IsLate()) {
      return absl::UnavailableError(
          "this replica is still reading the functions that it missed. The call did not run");
    }
  }
  return absl::OkStatus();
}

void Membership::ExtendLease() {
  needed_version_.reset();
  // The two clocks may run at different rates.
  shards_.set_lease_end(last_renewal_ + settings_.lease * 9 / 10);
}

absl::Status Membership::RenewAndRead() {
  const LeaseClock::Time previous = last_renewal_;
  RETURN_IF_ERROR(Renew());
  if (shards_.has_lease()) ExtendLease();
  // After a gap in heartbeats, it may be PostgreSQL that was down, so the others get time to renew
  // before they are expelled. A new replica cannot tell whether there has been a gap.
  const LeaseClock::Time now = LeaseClock::Now();
  if (previous.count() == 0 || now - previous > settings_.lease / 2) {
    expels_after_ = now + settings_.lease;
    needed_version_.reset();
  }
  ASSIGN_OR_RETURN(const int64_t version, ReadOthers(/*may_expel=*/now >= expels_after_));
  // Changes to functions do not wait for a replica whose row has expired, so it must catch up
  // first.
  if (!shards_.has_lease()) {
    needed_version_ = needed_version_.value_or(version);
    if (catalog_version_ >= needed_version_) ExtendLease();
  }
  hooks_.heard(version);
  return absl::OkStatus();
}

absl::Status Membership::Beat() {
  const LeaseClock::Time previous = last_renewal_;
  absl::Status status = RenewAndRead();
  const std::lock_guard lock(mutex_);
  if (previous.count() > 0 && status.ok() != failure_.empty()) {
    settings_.warn(status.ok() ? "PostgreSQL answers again"
                               : absl::StrCat("a heartbeat has failed: ", status.message()));
  }
  failure_ = status.message();
  return status;
}

absl::Status Membership::Renew() {
  constexpr const char* kRenew = R"(
    UPDATE partita_replicas SET expires = clock_timestamp() + $2 * interval '1 millisecond',
                                is_leaving = ($3 = 1), catalog = $4
    WHERE id = $1 RETURNING id)";
  constexpr const char* kInsert = R"(
    INSERT INTO partita_replicas
    VALUES ($1, $5, $6, $7, $3 = 1, $4, clock_timestamp() + $2 * interval '1 millisecond'))";
  // The time is read first, so that the lease ends sooner here than in PostgreSQL.
  const LeaseClock::Time start = LeaseClock::Now();
  const int64_t lease = settings_.lease.count();
  const int64_t is_leaving = self_.is_leaving ? 1 : 0;
  const int64_t catalog = catalog_version_;
  // This is repeated at each heartbeat, since the connection may be a new one.
  RETURN_IF_ERROR(connection_.Query("LISTEN partita").status());
  ASSIGN_OR_RETURN(const Rows renewed,
                   connection_.Query(kRenew, {self_.id, lease, is_leaving, catalog}));
  if (renewed.size() == 0) {
    shards_.set_lease_end({});
    if (last_renewal_.count() > 0) {
      settings_.warn("this replica was silent for too long, and has lost its containers");
      hooks_.expelled();
    }
    RETURN_IF_ERROR(connection_
                        .Query(kInsert, {self_.id, lease, is_leaving, catalog, Text{self_.name},
                                         Text{self_.peer_address}, self_.peer_key})
                        .status());
    RETURN_IF_ERROR(connection_.Query(kNotifyReplicas).status());
  }
  last_renewal_ = start;
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Membership::ReadOthers(bool may_expel) {
  constexpr const char* kRead = R"(
    SELECT id, name, peer_address, peer_key, is_leaving, expires < clock_timestamp(),
           (SELECT catalog FROM partita_store)
    FROM partita_replicas ORDER BY id)";
  ASSIGN_OR_RETURN(const Rows rows, connection_.Query(kRead));
  if (rows.size() == 0) return absl::UnavailableError("this replica's row has just been deleted");
  Replicas live;
  for (int row = 0; row < rows.size(); ++row) {
    if (rows.Integer(row, 5) != 0) continue;
    live.all.push_back({.id = rows.Integer(row, 0),
                        .name = std::string(rows.Bytes(row, 1)),
                        .peer_address = std::string(rows.Bytes(row, 2)),
                        .peer_key = std::string(rows.Bytes(row, 3)),
                        .is_leaving = rows.Integer(row, 4) != 0});
  }
  // It fails if a lock is slow to come free, and the next heartbeat tries again.
  if (may_expel && std::ssize(live.all) < rows.size()) ExpelExpired().IgnoreError();
  if (std::unique_lock lock(mutex_); live.all != live_->all) {
    live_ = std::make_shared<const Replicas>(std::move(live));
    lock.unlock();
    const std::lock_guard observer_lock(observer_mutex_);
    observer_();
  }
  return rows.Integer(0, 6);
}

absl::Status Membership::ExpelExpired() {
  // A replica that has frozen within a transaction still has its locks.
  constexpr const char* kDisconnect = R"(
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN partita_replicas
      ON application_name = 'partita ' || id
    WHERE expires < clock_timestamp() AND id <> $1 AND usename = current_user)";
  constexpr const char* kDelete =
      "DELETE FROM partita_replicas WHERE expires < clock_timestamp() AND id <> $1";
  return connection_.Transact([&]() -> absl::Status {
    RETURN_IF_ERROR(connection_.Queue("SET LOCAL lock_timeout = '200ms'"));
    RETURN_IF_ERROR(connection_.Queue(kDisconnect, {self_.id}));
    RETURN_IF_ERROR(connection_.Queue(kDelete, {self_.id}));
    return connection_.Queue(kNotifyReplicas);
  });
}

}  // namespace partita
