// A thin layer over libpq.

#ifndef PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_H_
#define PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/state/storage/postgres/postgres_primary.h"
#include "server/state/storage/postgres/postgres_url.h"

namespace partita::postgres {

// The SQLSTATE of our own functions' refusals, which become ABORTED.
inline constexpr std::string_view kRefusedState = "PT001";

struct Text {
  std::string_view value;
};

// The text of a bigint[].
std::string ArrayOf(std::span<const int64_t> numbers);

// A bigint, a bytea or a text. What it refers to must outlive the call that takes it.
class Parameter {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Parameter(int64_t number);
  Parameter(std::string_view bytes);
  Parameter(const std::string& bytes) : Parameter(std::string_view(bytes)) {}
  Parameter(Text text);
  // NOLINTEND(google-explicit-constructor)

 private:
  friend class Connection;

  unsigned type_;
  std::string_view bytes_;
  std::string number_;
};
using Parameters = std::initializer_list<Parameter>;

class Rows {
 public:
  explicit Rows(pg_result* adopted = nullptr) : result_(adopted) {}

  int size() const;
  bool IsNull(int row, int column) const;
  // Reads a boolean, or a non-negative integer of any width. Null reads as zero.
  int64_t Integer(int row, int column) const;
  // Reads a bytea or a text.
  std::string_view Bytes(int row, int column) const;

 private:
  friend class Connection;

  std::unique_ptr<pg_result, Closer> result_;
};

struct Options {
  std::string url;
  // The connection's application_name.
  std::string application = "partita";
  // If the server is silent for this long, the connection fails unless `keeps_waiting` returns
  // true.
  std::chrono::milliseconds patience = std::chrono::seconds(5);
  std::function<bool()> keeps_waiting = [] { return true; };
  // Shared by the connections that must use the same server.
  std::shared_ptr<Primary> primary = std::make_shared<Primary>();
};

// A connection to PostgreSQL. Statements are prepared once and pipelined, so a transaction costs
// few round trips. Any failure closes the connection, and the next use outside a transaction opens
// it again. Failures of the server or the network are UNAVAILABLE. One thread at a time.
//
// Of the hosts in the URL, it uses only one that accepts writes. Behind a pooler, where each
// transaction may get another session, it keeps no setting or prepared statement in the session.
class Connection {
 public:
  explicit Connection(Options options) : options_(std::move(options)) {}

  const Options& options() const { return options_; }

  // `sql` is one statement, and must outlive the connection. Queue is for use in a transaction,
  // and its statement's failure may show only later.
  absl::Status Queue(const char* sql, Parameters parameters = {});
  absl::StatusOr<Rows> Query(const char* sql, Parameters parameters = {});

  // Commits unless the body fails. UNKNOWN if the commit itself does, since it may have happened.
  absl::Status Transact(absl::FunctionRef<absl::Status()> body);
  // The body only reads, and sees the database as of one moment.
  absl::Status Snapshot(absl::FunctionRef<absl::Status()> body);

  // The socket, for waiting on notifications. Negative if the connection is closed.
  int descriptor() const;
  // Returns whether a notification has arrived since the last call, or the connection has ended.
  bool TakeNotifications();

 private:
  absl::Status Connect();
  bool TakeSpare();
  // Gives the time at which the server started.
  absl::StatusOr<int64_t> Open(Keywords host);
  absl::StatusOr<int64_t> SetUpSession();
  bool IsOutdated() const { return generation_ != options_.primary->generation(); }
  void ReadWhatHasCome();
  absl::Status Begin(const char* sql, absl::FunctionRef<absl::Status()> body);
  absl::Status Commit();
  absl::Status Send(const char* sql, Parameters parameters);
  // Gives the rows of the last statement that was sent.
  absl::StatusOr<Rows> Collect();
  absl::Status AwaitResult();
  absl::Status CheckSilence(std::chrono::nanoseconds silence);
  void ReadNotifications();
  absl::Status Fail(absl::StatusCode code, std::string_view message);
  absl::Status FailWithLastError();

  Options options_;
  std::unique_ptr<pg_conn, Closer> connection_;
  // The Primary's generation when the connection was opened, or zero while it is being opened.
  int64_t generation_ = 0;
  // Zero means no timeout.
  int connect_timeout_seconds_ = 0;
  bool is_pooled_ = false;
  bool is_listening_ = false;
  bool is_notified_ = false;
  absl::flat_hash_map<const char*, std::string> prepared_;
  size_t queued_bytes_ = 0;
  bool is_in_transaction_ = false;
  // Why the connection was closed.
  absl::Status failure_;
};

}  // namespace partita::postgres

#endif  // PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_H_
