#include "server/cluster/settings.h"

#include <limits>
#include <random>

#include "tensor/errors.h"

namespace partita {

int64_t ReplicaSettings::NewId() {
  std::random_device entropy;
  return std::uniform_int_distribution<int64_t>(1, std::numeric_limits<int64_t>::max())(entropy);
}

postgres::Options ReplicaSettings::ConnectionOptions(const LocalShards& shards) const {
  // Membership finds a dead replica's connections by this name.
  return {.url = url,
          .application = absl::StrCat("partita ", id),
          .patience = lease,
          .keeps_waiting = [&shards] { return shards.has_lease(); },
          .primary = primary};
}

absl::StatusOr<std::unique_lock<std::timed_mutex>> ReplicaSettings::AwaitConnection(
    std::timed_mutex& mutex) const {
  // ThreadSanitizer does not see a lock that is timed by the steady clock.
  std::unique_lock lock(mutex, std::chrono::system_clock::now() + patience());
  if (lock) return lock;
  return FromPostgres(absl::UnavailableError("the server does not answer"));
}

absl::Status FromPostgres(const absl::Status& status) {
  if (!absl::IsUnavailable(status) && !absl::IsUnknown(status)) return status;
  return Error(absl::StatusCode::kUnavailable, "cannot use PostgreSQL: ", status.message(),
               absl::IsUnknown(status) ? "; the change may or may not be stored" : "");
}

}  // namespace partita
