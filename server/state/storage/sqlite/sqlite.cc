#include "server/state/storage/sqlite/sqlite.h"

#include <sqlite3.h>

#include <system_error>

#include "tensor/errors.h"

namespace partita::sqlite {
namespace {

constexpr int kPagesPerBackupStep = 1024;
constexpr int kBusyTimeoutMillis = 10'000;

absl::Status StatusOf(int result, sqlite3* database) {
  if (result == SQLITE_OK || result == SQLITE_DONE || result == SQLITE_ROW) return absl::OkStatus();
  const int primary = result & 0xff;
  std::string message = sqlite3_errstr(result);
  if (const int error = sqlite3_system_errno(database);
      error != 0 && (primary == SQLITE_IOERR || primary == SQLITE_CANTOPEN)) {
    absl::StrAppend(&message, " (", std::generic_category().message(error), ")");
  }
  if (primary == SQLITE_CORRUPT || primary == SQLITE_NOTADB) return absl::DataLossError(message);
  return absl::UnavailableError(primary == SQLITE_ERROR ? sqlite3_errmsg(database) : message);
}

}  // namespace

void Closer::operator()(sqlite3* database) const { sqlite3_close_v2(database); }

void Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Statement::Run::~Run() {
  sqlite3_reset(statement_);
  sqlite3_clear_bindings(statement_);
}

Statement::Run& Statement::Run::Bind(int64_t value) {
  sqlite3_bind_int64(statement_, ++bound_, value);
  return *this;
}

// A null pointer would bind NULL. So does a failure, which the table then refuses.
Statement::Run& Statement::Run::Bind(std::string_view bytes) {
  sqlite3_bind_blob64(statement_, ++bound_, bytes.empty() ? "" : bytes.data(), bytes.size(),
                      SQLITE_STATIC);
  return *this;
}

absl::StatusOr<bool> Statement::Run::Step() {
  const int result = sqlite3_step(statement_);
  RETURN_IF_ERROR(StatusOf(result, sqlite3_db_handle(statement_)));
  return result == SQLITE_ROW;
}

int64_t Statement::Run::Integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string_view Statement::Run::Bytes(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return bytes == nullptr ? std::string_view()
                          : std::string_view(bytes, sqlite3_column_bytes(statement_, column));
}

absl::StatusOr<int64_t> Statement::QueryInteger() const {
  Run run = Start();
  RETURN_IF_ERROR(run.Finish());
  return run.Integer(0);
}

absl::StatusOr<Database> Database::Open(const std::string& path, bool may_create, const char* vfs) {
  const int flags =
      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (may_create ? SQLITE_OPEN_CREATE : 0);
  sqlite3* handle = nullptr;
  const int result = sqlite3_open_v2(path.c_str(), &handle, flags, vfs);
  Database database;
  database.database_.reset(handle);
  RETURN_IF_ERROR(StatusOf(result, handle));
  sqlite3_busy_timeout(handle, kBusyTimeoutMillis);
  return database;
}

absl::Status Database::Execute(const char* sql) const {
  return StatusOf(sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr), database_.get());
}

absl::StatusOr<Statement> Database::Prepare(const char* sql) const {
  sqlite3_stmt* statement = nullptr;
  RETURN_IF_ERROR(StatusOf(
      sqlite3_prepare_v3(database_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr),
      database_.get()));
  return Statement(statement);
}

absl::StatusOr<int64_t> Database::QueryInteger(const char* sql) const {
  ASSIGN_OR_RETURN(const Statement statement, Prepare(sql));
  return statement.QueryInteger();
}

absl::Status Database::CopyTo(const Database& target,
                              absl::FunctionRef<absl::Status()> keep_going) const {
  sqlite3* destination = target.database_.get();
  const std::unique_ptr<sqlite3_backup, decltype(&sqlite3_backup_finish)> backup(
      sqlite3_backup_init(destination, "main", database_.get(), "main"), sqlite3_backup_finish);
  if (backup == nullptr) return StatusOf(sqlite3_errcode(destination), destination);
  int result = SQLITE_OK;
  while (result == SQLITE_OK) {
    RETURN_IF_ERROR(keep_going());
    result = sqlite3_backup_step(backup.get(), kPagesPerBackupStep);
  }
  return StatusOf(result, destination);
}

absl::StatusOr<bool> Database::HasIncrementalVacuum() const {
  constexpr int64_t kIncremental = 2;
  ASSIGN_OR_RETURN(const int64_t mode, QueryInteger("PRAGMA auto_vacuum"));
  return mode == kIncremental;
}

void Database::TakeOverCheckpoints(int* pages) const {
  const auto note = [](void* out, sqlite3* /*database*/, const char* /*schema*/, int length) {
    if (out != nullptr) *static_cast<int*>(out) = length;
    return SQLITE_OK;
  };
  sqlite3_wal_hook(database_.get(), note, pages);
}

absl::Status Database::Checkpoint(bool truncates) const {
  int logged = 0;
  int copied = 0;
  sqlite3_busy_timeout(database_.get(), 0);
  const int result = sqlite3_wal_checkpoint_v2(
      database_.get(), "main", truncates ? SQLITE_CHECKPOINT_TRUNCATE : SQLITE_CHECKPOINT_PASSIVE,
      &logged, &copied);
  sqlite3_busy_timeout(database_.get(), kBusyTimeoutMillis);
  return StatusOf(result == SQLITE_OK && copied < logged ? SQLITE_BUSY : result, database_.get());
}

absl::Status Database::SyncFile() const {
  sqlite3_file* file = nullptr;
  int result = sqlite3_file_control(database_.get(), "main", SQLITE_FCNTL_FILE_POINTER,
                                    static_cast<void*>(&file));
  if (result == SQLITE_OK) result = file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
  return StatusOf(result, database_.get());
}

}  // namespace partita::sqlite
