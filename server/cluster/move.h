#ifndef PARTITA_SERVER_CLUSTER_MOVE_H_
#define PARTITA_SERVER_CLUSTER_MOVE_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace partita {

struct Moved {
  int64_t functions = 0;
  int64_t resources = 0;
};

// Copies all that a data directory holds into a database, in one transaction, and leaves the
// directory as it is. No daemon may be using either, and they may have no container in common.
absl::StatusOr<Moved> MoveToPostgres(const std::string& directory, const std::string& url);

}  // namespace partita

#endif  // PARTITA_SERVER_CLUSTER_MOVE_H_
