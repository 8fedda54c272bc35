// The daemon's part of `partita check`.

#ifndef PARTITA_SERVER_DAEMON_MODEL_CHECK_H_
#define PARTITA_SERVER_DAEMON_MODEL_CHECK_H_

#include <filesystem>

#include "absl/status/status.h"

namespace partita {

// Loads the highest version of a base path, or the version that has this folder or saved_model.pb,
// as the flags say. It opens no port and stores nothing. Unless it finds no version, it succeeds
// and prints a JSON object:
//   refusal     Why the version is refused. Empty if it loads.
//   code        The number of that status.
//   signatures  If it loads, each one's problem, which may be empty.
//   tags        Those of the graph that it looked for.
//   version     For a base path, the number, as a string.
//   fallback    If that one is refused, the version that would be served in its place, if any.
absl::Status CheckModel(const std::filesystem::path& path);

}  // namespace partita

#endif  // PARTITA_SERVER_DAEMON_MODEL_CHECK_H_
