#include "server/state/storage/postgres/postgres_storage.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "server/state/storage/durability.h"
#include "server/state/storage/record.h"
#include "server/state/storage/sqlite/sqlite_storage.h"
#include "tensor/errors.h"

namespace partita {
namespace {

using postgres::Rows;

int64_t NumberOf(RecordKind kind) { return static_cast<int64_t>(kind); }

RecordKey KeyAt(const Rows& rows, int row) {
  return {.kind = static_cast<RecordKind>(rows.Integer(row, 0)),
          .container = std::string(rows.Bytes(row, 1)),
          .name = std::string(rows.Bytes(row, 2))};
}

void AppendKeys(const Rows& rows, std::vector<RecordKey>& keys) {
  for (int row = 0; row < rows.size(); ++row) keys.push_back(KeyAt(rows, row));
}

Part PartAt(const Rows& rows, int row, int first_column) {
  return {.bytes = std::string(rows.Bytes(row, first_column + 1)),
          .checksum = static_cast<uint32_t>(rows.Integer(row, first_column))};
}

}  // namespace

absl::Status PostgresStorage::Read(absl::FunctionRef<absl::Status()> body) {
  is_reading_ = true;
  const absl::Cleanup end = [this] {
    is_reading_ = false;
    ahead_.clear();
  };
  return connection_.Snapshot(body);
}

StorageLimits PostgresStorage::limits() const {
  // An entry of a B-tree index can hold little more.
  return {.max_key_bytes = 2000, .scope = "on replicas"};
}

absl::StatusOr<std::vector<RecordKey>> PostgresStorage::List() {
  constexpr const char* kList =
      "SELECT DISTINCT kind, container, name FROM partita_parts ORDER BY 1, 2, 3";
  ASSIGN_OR_RETURN(const Rows rows, connection_.Query(kList));
  std::vector<RecordKey> keys;
  AppendKeys(rows, keys);
  return keys;
}

absl::StatusOr<std::vector<RecordKey>> PostgresStorage::ListGroup(std::string_view group) {
  // The digit 0 follows the slash in ASCII, so the range holds all that starts with "group/". With
  // an OR instead of the UNION, the scan would cover all groups.
  constexpr const char* kList = R"(
    SELECT kind, container, name FROM partita_parts WHERE kind = $1 AND container = $2
    UNION
    SELECT kind, container, name FROM partita_parts
    WHERE kind = $1 AND container >= $2 || '/' AND container < $2 || '0')";
  std::vector<RecordKey> keys;
  for (const auto& [kind, prefix] : {std::pair(RecordKind::kResource, std::string_view()),
                                     std::pair(RecordKind::kResource, kRequestsPrefix),
                                     std::pair(RecordKind::kDurability, std::string_view())}) {
    ASSIGN_OR_RETURN(const Rows rows,
                     connection_.Query(kList, {NumberOf(kind), absl::StrCat(prefix, group)}));
    AppendKeys(rows, keys);
  }
  std::ranges::sort(keys);
  return keys;
}

absl::StatusOr<PostgresStorage::Difference> PostgresStorage::ChangesSince(
    const Stamps& known, RecordKind kind, const std::string& container) {
  // Every change writes a record's head, and xmin is the transaction that wrote a row.
  constexpr const char* kStamps = R"(
    SELECT name, xmin FROM partita_parts WHERE kind = $1 AND container = $2 AND number = 0
    ORDER BY name)";
  ASSIGN_OR_RETURN(const Rows rows, connection_.Query(kStamps, {NumberOf(kind), container}));
  Difference difference;
  for (int row = 0; row < rows.size(); ++row) {
    const std::string name(rows.Bytes(row, 0));
    const int64_t stamp = difference.stamps[name] = rows.Integer(row, 1);
    if (const auto old = known.find(name); old == known.end() || old->second != stamp)
      difference.changed.push_back({.kind = kind, .container = container, .name = name});
  }
  for (const auto& [name, stamp] : known) {
    if (!difference.stamps.contains(name)) difference.removed.push_back(name);
  }
  return difference;
}

absl::Status PostgresStorage::ReadAhead(const Place& from) {
  constexpr const char* kNext = R"(
    SELECT kind, container, name, number, checksum, CASE WHEN length(bytes) <= 4096 THEN bytes END
    FROM partita_parts WHERE (kind, container, name, number) >= ($1, $2, $3, $4)
    ORDER BY 1, 2, 3, 4 LIMIT 512)";
  const auto& [key, number] = from;
  ASSIGN_OR_RETURN(const Rows rows,
                   connection_.Query(kNext, {NumberOf(key.kind), key.container, key.name, number}));
  ahead_.clear();
  for (int row = 0; row < rows.size(); ++row) {
    std::optional<Part>& part = ahead_[{KeyAt(rows, row), rows.Integer(row, 3)}];
    if (!rows.IsNull(row, 5)) part = PartAt(rows, row, 4);
  }
  return absl::OkStatus();
}

absl::Status PostgresStorage::Get(const RecordKey& key, int64_t number, Part& part) {
  if (is_reading_) {
    const Place place(key, number);
    if (ahead_.empty() || place < ahead_.begin()->first || place > ahead_.rbegin()->first)
      RETURN_IF_ERROR(ReadAhead(place));
    const auto found = ahead_.find(place);
    if (found == ahead_.end()) return NotFound("part ", number, " is missing");
    if (const std::optional<Part>& small = found->second) {
      part = *small;
      return absl::OkStatus();
    }
  }
  constexpr const char* kGet = R"(
    SELECT checksum, bytes FROM partita_parts
    WHERE kind = $1 AND container = $2 AND name = $3 AND number = $4)";
  ASSIGN_OR_RETURN(const Rows rows,
                   connection_.Query(kGet, {NumberOf(key.kind), key.container, key.name, number}));
  if (rows.size() == 0) return NotFound("part ", number, " is missing");
  part = PartAt(rows, 0, 0);
  return absl::OkStatus();
}

absl::Status PostgresStorage::Write(absl::FunctionRef<absl::Status()> changes) {
  return connection_.Transact(changes);
}

absl::Status PostgresStorage::Fence(std::span<const int64_t> tokens) {
  return connection_.Queue("SELECT partita_fence($1::bigint[])",
                           {postgres::Text{postgres::ArrayOf(tokens)}});
}

absl::Status PostgresStorage::Put(const RecordKey& key, int64_t number, std::string_view bytes,
                                  uint32_t checksum) {
  constexpr const char* kPut = R"(
    INSERT INTO partita_parts VALUES ($1, $2, $3, $4, $5, $6)
    ON CONFLICT (kind, container, name, number)
    DO UPDATE SET checksum = excluded.checksum, bytes = excluded.bytes)";
  if (key.kind == RecordKind::kModel) {
    RETURN_IF_ERROR(connection_.Queue("UPDATE partita_store SET format = $1 WHERE format < $1",
                                      {kFormatWithModels}));
  }
  return connection_.Queue(
      kPut, {NumberOf(key.kind), key.container, key.name, number, int64_t{checksum}, bytes});
}

absl::Status PostgresStorage::Erase(const RecordKey& key, int64_t first) {
  constexpr const char* kErase =
      "DELETE FROM partita_parts WHERE kind = $1 AND container = $2 AND name = $3 AND number >= $4";
  return connection_.Queue(kErase, {NumberOf(key.kind), key.container, key.name, first});
}

absl::Status PostgresStorage::EraseAll(RecordKind kind, std::string_view container) {
  return connection_.Queue("DELETE FROM partita_parts WHERE kind = $1 AND container = $2",
                           {NumberOf(kind), container});
}

absl::Status PostgresStorage::Backup(const std::string& path,
                                     absl::FunctionRef<absl::Status()> keep_going) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Storage> target, CreateSqliteFile(path));
  PostgresStorage source(connection_.options());
  return source.Read([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<RecordKey> keys, source.List());
    return target->Write([&] { return CopyRecords(source, keys, *target, keep_going); });
  });
}

}  // namespace partita
