#ifndef PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_STORAGE_H_
#define PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_STORAGE_H_

#include <memory>
#include <string>
#include <string_view>

#include "server/state/storage/storage.h"

namespace partita {

// The one file that a data directory needs.
inline constexpr std::string_view kDatabaseFileName = "partita.db";

// Opens a data directory, creating it if need be, and locks it against other processes. A directory
// of a newer format is refused and left untouched.
absl::StatusOr<std::unique_ptr<Storage>> OpenSqliteStorage(const std::string& directory);

// Turns an empty file into the database of a backup. After a failure the file is unusable.
absl::StatusOr<std::unique_ptr<Storage>> CreateSqliteFile(const std::string& path);

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_STORAGE_H_
