#ifndef PARTITA_CLIENT_CLI_DAEMON_PROGRAM_H_
#define PARTITA_CLIENT_CLI_DAEMON_PROGRAM_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace partita::cli {

// Runs the partitad that is installed beside this program, waits for it to exit, and returns its
// standard output. If it fails, the last line of its log becomes the error. The other lines of the
// log go to standard error.
absl::StatusOr<std::string> RunDaemonProgram(std::vector<std::string> arguments);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_DAEMON_PROGRAM_H_
