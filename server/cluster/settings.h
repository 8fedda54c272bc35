#ifndef PARTITA_SERVER_CLUSTER_SETTINGS_H_
#define PARTITA_SERVER_CLUSTER_SETTINGS_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "server/state/storage/postgres/postgres.h"
#include "server/state/transaction/local_shards.h"

namespace partita {

// What the parts of one replica share.
struct ReplicaSettings {
  // Returns a random id for a replica, which is never zero.
  static int64_t NewId();

  // The time between heartbeats.
  std::chrono::milliseconds tick() const { return lease / 5; }
  // Long enough for a dead replica's leases to run out and pass on.
  std::chrono::milliseconds patience() const { return lease + 3 * tick(); }
  // With these options, a statement may take any time while heartbeats show that the server is up.
  postgres::Options ConnectionOptions(const LocalShards& shards) const;
  // Locks the mutex of a shared connection, whose user may be waiting for a silent server.
  absl::StatusOr<std::unique_lock<std::timed_mutex>> AwaitConnection(std::timed_mutex& mutex) const;

  std::string url;
  std::shared_ptr<postgres::Primary> primary = std::make_shared<postgres::Primary>();
  int64_t id = NewId();
  std::chrono::milliseconds lease = std::chrono::seconds(5);
  // Groups whose names start with this are unplaced: they go to whichever replica needs them, and
  // are released when idle. They are for calls that cannot be forwarded.
  std::string unplaced_prefix = "session/";
  std::function<void(std::string_view)> inform = [](std::string_view) {};
  std::function<void(std::string_view)> warn = [](std::string_view) {};
};

// Rewords a failure of the database for clients.
absl::Status FromPostgres(const absl::Status& status);

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_SETTINGS_H_
