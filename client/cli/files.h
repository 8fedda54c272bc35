// The files of the user's machine. The path - is standard input or output.

#ifndef PARTITA_CLIENT_CLI_FILES_H_
#define PARTITA_CLIENT_CLI_FILES_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace partita::cli {

// In lower case, with its dot.
std::string ExtensionOf(const std::string& path);

absl::StatusOr<std::string> ReadInput(const std::string& path);

// Finds a mistyped path before a call has changed anything.
absl::Status CheckWritable(const std::string& path);
// A file that is there is replaced only once the new one is whole.
absl::Status WriteOutput(const std::string& path, std::string_view bytes);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_FILES_H_
