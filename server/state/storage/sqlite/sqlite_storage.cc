#include "server/state/storage/sqlite/sqlite_storage.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <filesystem>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "absl/log/absl_log.h"
#include "formats/io/descriptor.h"
#include "server/state/storage/sqlite/sqlite.h"
#include "server/state/storage/sqlite/sqlite_maintenance.h"
#include "server/state/storage/sqlite/sqlite_vfs.h"
#include "tensor/errors.h"

namespace partita {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kApplicationId = 0x50525441;  // "PRTA"

// Larger pages read big values faster, and make small commits write more.
constexpr const char* kPageSize = "PRAGMA page_size = 16384";
constexpr const char* kIncrementalVacuum = "PRAGMA auto_vacuum = INCREMENTAL";
constexpr const char* kSchema = R"(
  CREATE TABLE parts (
    container BLOB NOT NULL,
    kind INTEGER NOT NULL,
    name BLOB NOT NULL,
    number INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (container, kind, name, number));
)";
constexpr const char* kSettings =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; "
    "PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY";

// The lock is on the folder itself, and ends with the process however that ends.
absl::StatusOr<Descriptor> LockFolder(const fs::path& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (error) return FailedPrecondition(error.message());
  Descriptor descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (descriptor.valid() && flock(descriptor.get(), LOCK_EX | LOCK_NB) == 0) return descriptor;
  if (errno == EWOULDBLOCK)
    return FailedPrecondition(
        "another daemon is using it; stop that one, or give this one its own --data_dir");
  return absl::ErrnoToStatus(errno, "cannot lock it");
}

bool Sync(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file.valid() && fsync(file.get()) == 0;
}

// A new file is on disk only once its folder is, and so on upwards.
void SyncFolders(fs::path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) Sync(folder / "..");
}

// Start-up reads all of the file, but SQLite's order defeats the kernel's own
// read-ahead. This must precede opening the database: closing any descriptor of a
// file drops the process's locks on it.
void Prefetch(const fs::path& path) {
  // The kernel cuts longer requests short.
  constexpr off_t kStep = off_t{128} << 10;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const off_t size = file.valid() ? lseek(file.get(), 0, SEEK_END) : 0;
  for (off_t offset = 0; offset < size; offset += kStep)
    posix_fadvise(file.get(), offset, kStep, POSIX_FADV_WILLNEED);
}

// Closes the database, and puts a copy that has incremental vacuum in its place. SQLite cannot turn
// that on in place. After a failure the file is as it was.
absl::Status RebuildWithIncrementalVacuum(sqlite::Database database, const fs::path& path) {
  const std::string copy = path.string() + "-rebuilt";
  std::error_code error;
  const auto remove_copy = [&] {
    for (const char* suffix : {"", "-journal"}) fs::remove(copy + suffix, error);
  };
  remove_copy();
  const absl::Cleanup end = remove_copy;
  RETURN_IF_ERROR(database.Execute(kIncrementalVacuum));
  {
    ASSIGN_OR_RETURN(const sqlite::Statement vacuum,
                     database.Prepare("VACUUM INTO CAST(? AS TEXT)"));
    RETURN_IF_ERROR(vacuum.Start().Bind(copy).Finish());
  }
  database = {};
  // A leftover write-ahead log would be applied to the copy.
  if (fs::exists(path.string() + "-wal", error))
    return FailedPrecondition("its log is still in use");
  fs::permissions(copy, fs::status(path, error).permissions(), error);
  if (!Sync(copy)) return absl::ErrnoToStatus(errno, "cannot sync the copy");
  fs::rename(copy, path, error);
  return error ? FailedPrecondition(error.message()) : absl::OkStatus();
}

class SqliteStorage final : public Storage {
 public:
  absl::Status Open(const fs::path& folder) {
    ASSIGN_OR_RETURN(lock_, LockFolder(folder));
    path_ = folder / kDatabaseFileName;
    Prefetch(path_);
    RETURN_IF_ERROR(Connect());
    ASSIGN_OR_RETURN(const bool can_vacuum, database_.HasIncrementalVacuum());
    if (!can_vacuum) RETURN_IF_ERROR(Rebuild());
    RETURN_IF_ERROR(database_.Execute(kSettings));
    RETURN_IF_ERROR(PrepareStatements());
    ASSIGN_OR_RETURN(maintenance_, SqliteMaintenance::Start(database_, mutex_, path_));
    return absl::OkStatus();
  }

  absl::Status Create(const std::string& path) {
    path_ = path;
    ASSIGN_OR_RETURN(database_, sqlite::Database::Open(path_, /*may_create=*/false));
    RETURN_IF_ERROR(database_.Execute("PRAGMA journal_mode = OFF"));
    RETURN_IF_ERROR(CheckOrCreate());
    return PrepareStatements();
  }

  absl::Status PrepareStatements() {
    ASSIGN_OR_RETURN(get_, database_.Prepare("SELECT checksum, bytes FROM parts WHERE container = "
                                             "? AND kind = ? AND name = ? AND number = ?"));
    // Unlike REPLACE, this leaves the index alone, so a small commit writes one page.
    ASSIGN_OR_RETURN(
        put_, database_.Prepare("INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
                                "SET checksum = excluded.checksum, bytes = excluded.bytes"));
    ASSIGN_OR_RETURN(
        erase_,
        database_.Prepare(
            "DELETE FROM parts WHERE container = ? AND kind = ? AND name = ? AND number >= ?"));
    ASSIGN_OR_RETURN(begin_, database_.Prepare("BEGIN IMMEDIATE"));
    ASSIGN_OR_RETURN(commit_, database_.Prepare("COMMIT"));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<RecordKey>> List() override {
    const std::lock_guard lock(mutex_);
    ASSIGN_OR_RETURN(const sqlite::Statement list,
                     database_.Prepare("SELECT DISTINCT container, kind, name FROM parts"));
    sqlite::Statement::Run run = list.Start();
    std::vector<RecordKey> keys;
    while (true) {
      ASSIGN_OR_RETURN(const bool has_row, run.Step());
      if (!has_row) break;
      keys.push_back({.kind = static_cast<RecordKind>(run.Integer(1)),
                      .container = std::string(run.Bytes(0)),
                      .name = std::string(run.Bytes(2))});
    }
    std::ranges::sort(keys);
    return keys;
  }

  absl::Status Get(const RecordKey& key, int64_t number, Part& part) override {
    const std::lock_guard lock(mutex_);
    sqlite::Statement::Run run = get_.Start();
    ASSIGN_OR_RETURN(const bool has_row, BindKey(run, key).Bind(number).Step());
    if (!has_row) return NotFound("part ", number, " is missing");
    part.checksum = static_cast<uint32_t>(run.Integer(0));
    part.bytes = run.Bytes(1);
    return absl::OkStatus();
  }

  absl::Status Write(absl::FunctionRef<absl::Status()> changes) override {
    const std::lock_guard lock(mutex_);
    if (maintenance_ != nullptr) maintenance_->BeforeWrite();
    absl::Status status = begin_.Start().Finish();
    if (status.ok()) status = changes();
    if (status.ok()) status = commit_.Start().Finish();
    // After some errors SQLite has rolled back by itself, and this fails.
    if (!status.ok()) database_.Execute("ROLLBACK").IgnoreError();
    if (maintenance_ != nullptr)
      status.ok() ? maintenance_->AfterCommit() : maintenance_->AfterFailure();
    return status;
  }

  absl::Status Put(const RecordKey& key, int64_t number, std::string_view bytes,
                   uint32_t checksum) override {
    if (key.kind == RecordKind::kModel) {
      RETURN_IF_ERROR(
          database_.Execute(absl::StrCat("PRAGMA user_version = ", kFormatWithModels).c_str()));
    }
    sqlite::Statement::Run run = put_.Start();
    return BindKey(run, key).Bind(number).Bind(int64_t{checksum}).Bind(bytes).Finish();
  }

  absl::Status Erase(const RecordKey& key, int64_t first) override {
    sqlite::Statement::Run run = erase_.Start();
    return BindKey(run, key).Bind(first).Finish();
  }

  absl::Status EraseAll(RecordKind kind, std::string_view container) override {
    ASSIGN_OR_RETURN(const sqlite::Statement erase,
                     database_.Prepare("DELETE FROM parts WHERE container = ? AND kind = ?"));
    return erase.Start().Bind(container).Bind(static_cast<int64_t>(kind)).Finish();
  }

  absl::Status Backup(const std::string& path,
                      absl::FunctionRef<absl::Status()> keep_going) override {
    ASSIGN_OR_RETURN(const sqlite::Database source,
                     sqlite::Database::Open(path_, /*may_create=*/false));
    ASSIGN_OR_RETURN(const sqlite::Database target,
                     sqlite::Database::Open(path, /*may_create=*/false));
    RETURN_IF_ERROR(target.Execute("PRAGMA journal_mode = OFF"));
    // An open read transaction pins a snapshot. Without it, every commit would restart the copy.
    RETURN_IF_ERROR(source.Execute("BEGIN; SELECT 1 FROM parts LIMIT 1"));
    return source.CopyTo(target, keep_going);
  }

 private:
  static sqlite::Statement::Run& BindKey(sqlite::Statement::Run& run, const RecordKey& key) {
    return run.Bind(key.container).Bind(static_cast<int64_t>(key.kind)).Bind(key.name);
  }

  absl::Status Connect() {
    ASSIGN_OR_RETURN(database_,
                     sqlite::Database::Open(path_, /*may_create=*/true, sqlite::BufferedLogVfs()));
    RETURN_IF_ERROR(WithContext(CheckOrCreate(), kDatabaseFileName));
    // SQLite puts the log beside the file that a link leads to.
    std::error_code error;
    path_ = fs::canonical(path_, error);
    return error ? FailedPrecondition(error.message()) : absl::OkStatus();
  }

  // A rebuild that fails, for want of room or through corruption, must not keep the daemon from
  // starting.
  absl::Status Rebuild() {
    if (const absl::Status status = RebuildWithIncrementalVacuum(std::move(database_), path_);
        !status.ok()) {
      ABSL_LOG(ERROR) << "cannot rebuild " << path_
                      << ", so it will not shrink before the next start: " << status.message();
    } else if (!Sync(fs::path(path_).parent_path())) {
      return absl::ErrnoToStatus(errno, "cannot sync it");
    }
    return Connect();
  }

  absl::Status CheckOrCreate() {
    ASSIGN_OR_RETURN(const int64_t application, database_.QueryInteger("PRAGMA application_id"));
    ASSIGN_OR_RETURN(const int64_t version, database_.QueryInteger("PRAGMA user_version"));
    if (application == kApplicationId) return CheckFormat(version);
    ASSIGN_OR_RETURN(const int64_t tables,
                     database_.QueryInteger("SELECT count(*) FROM sqlite_schema"));
    if (application != 0 || version != 0 || tables != 0)
      return FailedPrecondition("it is not a Partita database");
    RETURN_IF_ERROR(
        database_.Execute(absl::StrCat(kPageSize, ";", kIncrementalVacuum, "; BEGIN;", kSchema,
                                       "PRAGMA application_id = ", kApplicationId,
                                       "; PRAGMA user_version = ", kFirstFormat, "; COMMIT")
                              .c_str()));
    SyncFolders(fs::path(path_).parent_path());
    return absl::OkStatus();
  }

  Descriptor lock_;
  std::string path_;
  // Shared with SqliteMaintenance. It is recursive because Get may be called within Write.
  std::recursive_mutex mutex_;
  sqlite::Database database_;
  sqlite::Statement get_;
  sqlite::Statement put_;
  sqlite::Statement erase_;
  sqlite::Statement begin_;
  sqlite::Statement commit_;
  // Null for a backup, which has no log.
  std::unique_ptr<SqliteMaintenance> maintenance_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Storage>> OpenSqliteStorage(const std::string& directory) {
  auto storage = std::make_unique<SqliteStorage>();
  std::error_code ignored;
  RETURN_IF_ERROR(WithContext(storage->Open(fs::absolute(directory, ignored)),
                              "cannot use the data directory '", directory, "'"));
  return storage;
}

absl::StatusOr<std::unique_ptr<Storage>> CreateSqliteFile(const std::string& path) {
  auto storage = std::make_unique<SqliteStorage>();
  RETURN_IF_ERROR(storage->Create(path));
  return storage;
}

}  // namespace partita
