// Reads and writes the files that a command line names. The path "-" is standard input or output.

#ifndef PARTITA_CLIENT_CLI_FILES_H_
#define PARTITA_CLIENT_CLI_FILES_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace partita::cli {

// Returns the extension in lower case, with its dot.
std::string ExtensionOf(const std::string& path);

absl::StatusOr<std::string> ReadInput(const std::string& path);

// Catches a mistyped output path before a call has changed any state.
absl::Status CheckWritable(const std::string& path);
// An existing file is replaced atomically, once the new one is complete.
absl::Status WriteOutput(const std::string& path, std::string_view bytes);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_FILES_H_
