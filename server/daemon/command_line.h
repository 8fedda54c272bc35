// Adapts command lines that were written for TensorFlow Serving to Abseil's flag parser.

#ifndef PARTITA_SERVER_DAEMON_COMMAND_LINE_H_
#define PARTITA_SERVER_DAEMON_COMMAND_LINE_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace partita {

// Whether the daemon was started under TensorFlow Serving's name.
inline bool IsModelServer(std::string_view program) {
  return program.ends_with("tensorflow_model_server");
}

struct CommandLine {
  // The arguments for Abseil to parse. The first is the program.
  std::vector<std::string> arguments;
  std::vector<std::string> warnings;
  // Not OK if an argument would be ignored, but may have been meant to restrict access.
  absl::Status status;
};

// Joins a boolean flag with a word such as `true` after it. Under TensorFlow Serving's name, it
// also leaves out the arguments that are not known.
CommandLine AdaptCommandLine(std::span<char* const> given);

}  // namespace partita

#endif  // PARTITA_SERVER_DAEMON_COMMAND_LINE_H_
