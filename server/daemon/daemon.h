#ifndef PARTITA_SERVER_DAEMON_DAEMON_H_
#define PARTITA_SERVER_DAEMON_DAEMON_H_

#include <string_view>

#include "absl/status/status.h"

namespace partita {

// Starts all that the flags ask for, and serves until SIGTERM or SIGINT. Call it before any other
// thread starts. `program` is the name under which the daemon was started.
absl::Status Serve(std::string_view program);

}  // namespace partita

#endif  // PARTITA_SERVER_DAEMON_DAEMON_H_
