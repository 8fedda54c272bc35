#ifndef PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_STORAGE_H_
#define PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_STORAGE_H_

#include <memory>
#include <string>
#include <string_view>

#include "server/state/storage/storage.h"

namespace partita {

// The one file that a data directory needs.
inline constexpr std::string_view kDatabaseFileName = "partita.db";

// Opens a data directory, making it if need be, and holds it against other
// processes. One from a newer format is refused untouched.
absl::StatusOr<std::unique_ptr<Storage>> OpenSqliteStorage(const std::string& directory);

// Makes an empty file the database of a backup. After a failure it is good for nothing.
absl::StatusOr<std::unique_ptr<Storage>> CreateSqliteFile(const std::string& path);

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_STORAGE_H_
