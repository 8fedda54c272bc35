// The names of the functions that the catalog's latest versions have changed, so that a replica
// need not compare whole containers. It is only a short cut: any version may be missing from it.

#ifndef PARTITA_SERVER_CLUSTER_CHANGE_LOG_H_
#define PARTITA_SERVER_CLUSTER_CHANGE_LOG_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "server/state/storage/storage.h"

namespace partita {

// By name, whether the function is there after a change.
using ChangedNames = std::map<std::string, bool>;
// By container.
using ChangeLog = std::map<std::string, ChangedNames>;

// Within the transaction that makes the version.
absl::Status LogChange(Storage& storage, int64_t version, const std::string& container,
                       const ChangedNames& names);

// What the versions after `known` and up to `latest` have changed. Nothing if one is missing.
absl::StatusOr<std::optional<ChangeLog>> ReadChanges(Storage& storage, int64_t known,
                                                     int64_t latest);

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_CHANGE_LOG_H_
