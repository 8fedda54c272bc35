#include "server/cluster/move.h"

#include <filesystem>
#include <set>

#include "absl/strings/escaping.h"
#include "server/cluster/catalog.h"
#include "server/state/storage/postgres/postgres_schema.h"
#include "server/state/storage/record.h"
#include "server/state/storage/sqlite/sqlite_storage.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// Returns the containers and the models that the keys belong to, as a message names them.
std::set<std::string> NamesOf(std::span<const RecordKey> keys) {
  std::set<std::string> holders;
  for (const RecordKey& key : keys) {
    if (key.kind == RecordKind::kProbe) continue;
    const bool is_model = key.kind == RecordKind::kModel;
    holders.insert(absl::StrCat(is_model ? "model '" : "container '",
                                absl::Utf8SafeCHexEscape(is_model ? key.name : key.container),
                                "'"));
  }
  return holders;
}

absl::Status CheckTarget(PostgresStorage& target, std::span<const RecordKey> keys) {
  postgres::Connection& connection = target.connection();
  // The lock makes any replica that is starting wait.
  RETURN_IF_ERROR(connection.Queue("LOCK TABLE partita_replicas IN EXCLUSIVE MODE"));
  ASSIGN_OR_RETURN(
      const postgres::Rows live,
      connection.Query("SELECT name FROM partita_replicas WHERE expires > clock_timestamp()"));
  if (live.size() > 0)
    return FailedPrecondition("the replica ", live.Bytes(0, 0), " is using it; stop all of them");
  // A replica that was only frozen must not resume with what it has in memory.
  RETURN_IF_ERROR(connection.Queue("DELETE FROM partita_replicas"));
  ASSIGN_OR_RETURN(const std::vector<RecordKey> stored, target.List());
  const std::set<std::string> taken = NamesOf(stored);
  for (const std::string& holder : NamesOf(keys)) {
    if (taken.contains(holder)) return AlreadyExists("it has a ", holder, " already");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Moved> MoveToPostgres(const std::string& directory, const std::string& url) {
  std::error_code ignored;
  if (!std::filesystem::exists(std::filesystem::path(directory) / kDatabaseFileName, ignored))
    return NotFound("'", directory, "' is not a data directory: it has no ", kDatabaseFileName);
  ASSIGN_OR_RETURN(const std::unique_ptr<Storage> source, OpenSqliteStorage(directory));
  ASSIGN_OR_RETURN(const std::vector<RecordKey> keys, source->List());
  Moved moved;
  std::set<std::string> in_catalog;
  for (const RecordKey& key : keys) {
    if (key.kind == RecordKind::kFunction || key.kind == RecordKind::kModel)
      in_catalog.insert(key.container);
    moved.functions += key.kind == RecordKind::kFunction ? 1 : 0;
    const bool is_reply = key.container.starts_with(kRequestsPrefix);
    moved.resources += key.kind == RecordKind::kResource && !is_reply ? 1 : 0;
  }

  PostgresStorage target({.url = url});
  RETURN_IF_ERROR(WithContext(PrepareSchema(target.connection()), "cannot use PostgreSQL"));
  const absl::Status status = target.Write([&]() -> absl::Status {
    RETURN_IF_ERROR(CheckTarget(target, keys));
    RETURN_IF_ERROR(CopyRecords(*source, keys, target, absl::OkStatus));
    for (const std::string& container : in_catalog)
      RETURN_IF_ERROR(Catalog::Announce(target.connection(), container).status());
    return absl::OkStatus();
  });
  RETURN_IF_ERROR(WithContext(status, absl::IsUnknown(status) ? "either all or nothing" : "nothing",
                              " was moved into PostgreSQL"));
  return moved;
}

}  // namespace partita
