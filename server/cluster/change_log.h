// A log of the names of the functions that the catalog's latest versions have changed, so that a
// replica need not compare whole containers. It is only an optimisation: any version may be missing
// from it.

#ifndef PARTITA_SERVER_CLUSTER_CHANGE_LOG_H_
#define PARTITA_SERVER_CLUSTER_CHANGE_LOG_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "server/state/storage/storage.h"

namespace partita {

// For each function's name, whether it exists after the change.
using ChangedNames = std::map<std::string, bool>;
// The changed names of each container.
using ChangeLog = std::map<std::string, ChangedNames>;

// Must be called within the transaction that makes the version.
absl::Status LogChange(Storage& storage, int64_t version, const std::string& container,
                       const ChangedNames& names);

// Returns what the versions after `known` and up to `latest` have changed, or nothing if one is
// missing.
absl::StatusOr<std::optional<ChangeLog>> ReadChanges(Storage& storage, int64_t known,
                                                     int64_t latest);

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_CHANGE_LOG_H_
