// A thin layer over SQLite's C interface.

#ifndef PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_H_
#define PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

struct sqlite3;
struct sqlite3_stmt;

namespace partita::sqlite {

struct Closer {
  void operator()(sqlite3* database) const;
  void operator()(sqlite3_stmt* statement) const;
};

class Statement {
 public:
  // One execution of a statement. Its destructor resets the statement.
  class Run {
   public:
    explicit Run(sqlite3_stmt* statement) : statement_(statement) {}
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run();

    // Binds the next parameter. Bytes must outlive the run.
    Run& Bind(int64_t value);
    Run& Bind(std::string_view bytes);

    // Whether there is another row.
    absl::StatusOr<bool> Step();
    absl::Status Finish() { return Step().status(); }
    int64_t Integer(int column) const;
    // The result is valid until the next step.
    std::string_view Bytes(int column) const;

   private:
    sqlite3_stmt* statement_;
    int bound_ = 0;
  };

  Statement() = default;
  explicit Statement(sqlite3_stmt* adopted) : statement_(adopted) {}

  Run Start() const { return Run(statement_.get()); }
  absl::StatusOr<int64_t> QueryInteger() const;

 private:
  std::unique_ptr<sqlite3_stmt, Closer> statement_;
};

// A connection, which must outlive its statements. One thread at a time.
class Database {
 public:
  static absl::StatusOr<Database> Open(const std::string& path, bool may_create,
                                       const char* vfs = nullptr);

  absl::Status Execute(const char* sql) const;
  absl::StatusOr<int64_t> QueryInteger(const char* sql) const;
  absl::StatusOr<Statement> Prepare(const char* sql) const;
  absl::Status CopyTo(const Database& target, absl::FunctionRef<absl::Status()> keep_going) const;

  absl::StatusOr<bool> HasIncrementalVacuum() const;
  // Turns automatic checkpoints off. Each commit then stores the length of the log in `pages`,
  // unless that is null.
  void TakeOverCheckpoints(int* pages) const;
  // Waits for no other connection, and fails if one keeps it from copying the whole write-ahead
  // log.
  absl::Status Checkpoint(bool truncates) const;
  // Syncs the database file, but not its write-ahead log.
  absl::Status SyncFile() const;

 private:
  std::unique_ptr<sqlite3, Closer> database_;
};

}  // namespace partita::sqlite

#endif  // PARTITA_SERVER_STATE_STORAGE_SQLITE_SQLITE_H_
