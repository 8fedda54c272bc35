#ifndef PARTITA_CLIENT_CLI_DAEMON_PROGRAM_H_
#define PARTITA_CLIENT_CLI_DAEMON_PROGRAM_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace partita::cli {

// Runs the partitad that is installed beside this program to its end, and gives its standard
// output. If it fails, the error has the last line of its log; any other lines are passed on.
absl::StatusOr<std::string> RunDaemonProgram(std::vector<std::string> arguments);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_DAEMON_PROGRAM_H_
