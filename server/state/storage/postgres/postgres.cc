#include "server/state/storage/postgres/postgres.h"

#include <libpq-fe.h>
#include <poll.h>

#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tensor/errors.h"

namespace partita::postgres {
namespace {

using Clock = std::chrono::steady_clock;

// PostgreSQL's numbers for these types, and for the binary format.
constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr Oid kText = 25;
constexpr int kBinary = 1;

// Bounds what libpq buffers, and so the time for which the server may be silent.
constexpr size_t kMaxQueuedBytes = size_t{4} << 20;
constexpr size_t kWeightOfStatement = 1024;
constexpr int kPollMilliseconds = 100;

constexpr std::string_view kReadOnlyState = "25006";
constexpr const char* kRequireWritable = R"(DO $$ BEGIN
  IF pg_is_in_recovery() THEN
    RAISE 'the server is a standby, and takes no writes' USING ERRCODE = '25006';
  ELSIF current_setting('default_transaction_read_only')::boolean THEN
    RAISE 'the server has default_transaction_read_only, and takes no writes' USING ERRCODE = '25006';
  END IF;
END $$)";

// These settings hold for the transaction if $1 is 1, and otherwise for the session. Sequential and
// bitmap scans are off, because a plan that was cached while a table was small would go on scanning
// it, or sort all that a bitmap finds only to return the first rows. The timeouts free the locks of
// a client that the network has lost. The connection check ends a statement that waits for a lock
// after its client has given up, since such statements would otherwise fill the server.
constexpr const char* kSettings = R"(
  SELECT set_config('enable_seqscan', 'off', $1 = 1), set_config('enable_bitmapscan', 'off', $1 = 1),
         set_config('jit', 'off', $1 = 1),
         set_config('synchronous_commit', CASE current_setting('synchronous_commit')
                    WHEN 'off' THEN 'on' ELSE current_setting('synchronous_commit') END, $1 = 1),
         set_config('idle_in_transaction_session_timeout', '60s', $1 = 1),
         CASE WHEN current_setting('server_version_num')::int >= 140000 AND version() ~ 'linux'
              THEN set_config('client_connection_check_interval', '1s', $1 = 1) END)";
constexpr const char* kUnpooledSettings = R"(
  SELECT set_config('default_transaction_isolation', 'read committed', false),
         set_config('tcp_keepalives_idle', '5', false),
         set_config('tcp_keepalives_interval', '2', false),
         set_config('tcp_keepalives_count', '3', false),
         set_config('tcp_user_timeout', '11000', false))";
constexpr const char* kBegin = "BEGIN ISOLATION LEVEL READ COMMITTED";

std::string_view StateOf(const PGresult* result) {
  const char* field = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  return field != nullptr ? field : "";
}

absl::StatusCode CodeOf(std::string_view state) {
  if (state == kRefusedState) return absl::StatusCode::kAborted;
  // XX001 and XX002 are corrupt data and a corrupt index. 54000 is an exceeded limit, such as that
  // on the length of a key.
  if (state == "XX001" || state == "XX002") return absl::StatusCode::kDataLoss;
  return state == "54000" ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kUnavailable;
}

}  // namespace

std::string ArrayOf(std::span<const int64_t> numbers) {
  return absl::StrCat("{", absl::StrJoin(numbers, ","), "}");
}

Parameter::Parameter(int64_t number) : type_(kBigint) {
  for (int shift = 56; shift >= 0; shift -= 8) number_ += static_cast<char>(number >> shift);
}
Parameter::Parameter(std::string_view bytes) : type_(kBytea), bytes_(bytes) {}
Parameter::Parameter(Text text) : type_(kText), bytes_(text.value) {}

int Rows::size() const { return PQntuples(result_.get()); }

bool Rows::IsNull(int row, int column) const {
  return PQgetisnull(result_.get(), row, column) != 0;
}

int64_t Rows::Integer(int row, int column) const {
  uint64_t value = 0;
  for (const char byte : Bytes(row, column)) value = value << 8 | static_cast<uint8_t>(byte);
  return static_cast<int64_t>(value);
}

std::string_view Rows::Bytes(int row, int column) const {
  return {PQgetvalue(result_.get(), row, column),
          static_cast<size_t>(PQgetlength(result_.get(), row, column))};
}

absl::Status Connection::Fail(absl::StatusCode code, std::string_view message) {
  std::string line = absl::StrReplaceAll(message, {{"\n", " "}, {"\t", " "}});
  absl::RemoveExtraAsciiWhitespace(&line);
  connection_ = nullptr;
  failure_ = {code, line};
  return {code, line};
}

absl::Status Connection::FailWithLastError() {
  return Fail(absl::StatusCode::kUnavailable, PQerrorMessage(connection_.get()));
}

int Connection::descriptor() const { return PQsocket(connection_.get()); }

void Connection::ReadWhatHasCome() {
  pollfd input{.fd = descriptor(), .events = POLLIN};
  while (connection_ != nullptr && poll(&input, 1, 0) > 0) {
    if (PQconsumeInput(connection_.get()) == 0) FailWithLastError().IgnoreError();
  }
}

void Connection::ReadNotifications() {
  while (PGnotify* notification = PQnotifies(connection_.get())) {
    PQfreemem(notification);
    is_notified_ = true;
  }
}

bool Connection::TakeNotifications() {
  if (connection_ == nullptr) return false;
  ReadWhatHasCome();
  if (connection_ == nullptr) return true;
  ReadNotifications();
  return std::exchange(is_notified_, false);
}

bool Connection::TakeSpare() {
  while (connection_ == nullptr) {
    Primary::Spare spare = options_.primary->TakeSpare();
    if (spare.connection == nullptr) return false;
    connection_ = std::move(spare.connection);
    generation_ = spare.generation;
    is_pooled_ = true;
    ReadWhatHasCome();
  }
  return true;
}

// libpq could go through the hosts itself. But it always starts with the first, which may be
// silent, and it stops at one that hangs up, as a proxy does whose server has gone.
absl::Status Connection::Connect() {
  // The server may have restarted since the last use.
  ReadWhatHasCome();
  if (connection_ != nullptr && !IsOutdated()) return absl::OkStatus();
  connection_ = nullptr;
  is_listening_ = false;
  if (TakeSpare()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<Keywords> hosts, HostsOf(options_.url));
  const size_t first = options_.primary->first_host();
  std::vector<std::string> failures(hosts.size());
  for (size_t tried = 0; tried < hosts.size(); ++tried) {
    const size_t host = (first + tried) % hosts.size();
    const absl::StatusOr<int64_t> start_time = Open(hosts[host]);
    if (start_time.ok()) {
      generation_ = options_.primary->NoteFound(host, *start_time);
      return absl::OkStatus();
    }
    failures[host] = start_time.status().message();
  }
  return Fail(absl::StatusCode::kUnavailable, absl::StrJoin(failures, "; "));
}

absl::StatusOr<int64_t> Connection::Open(Keywords host) {
  generation_ = 0;
  if (!absl::SimpleAtoi(host["connect_timeout"], &connect_timeout_seconds_))
    connect_timeout_seconds_ = 0;
  host["application_name"] = options_.application;
  connection_ = ConnectTo(host);
  PGconn* connection = connection_.get();
  if (PQstatus(connection) != CONNECTION_OK || PQsetnonblocking(connection, 1) != 0 ||
      PQenterPipelineMode(connection) == 0)
    return FailWithLastError();
  PQsetNoticeProcessor(connection, [](void* /*unused*/, const char* /*notice*/) {}, nullptr);
  const std::string address = absl::StrCat(PQhost(connection), ":", PQport(connection));
  absl::StatusOr<int64_t> start_time = SetUpSession();
  RETURN_IF_ERROR(WithContext(start_time.status(), address));
  return start_time;
}

absl::StatusOr<int64_t> Connection::SetUpSession() {
  prepared_.clear();
  // A pooler is assumed until the server proves otherwise.
  is_pooled_ = true;
  RETURN_IF_ERROR(Send(kRequireWritable, {}));
  RETURN_IF_ERROR(Send("SELECT pg_backend_pid(), pg_postmaster_start_time()", {}));
  ASSIGN_OR_RETURN(const Rows server, Collect());
  // A pooler greets its client with a process id that it has made up.
  is_pooled_ = server.Integer(0, 0) != PQbackendPID(connection_.get());
  if (!is_pooled_) {
    RETURN_IF_ERROR(Send(kSettings, {int64_t{0}}));
    RETURN_IF_ERROR(Send(kUnpooledSettings, {}));
    RETURN_IF_ERROR(Collect().status());
  }
  return server.Integer(0, 1);
}

absl::Status Connection::Send(const char* sql, Parameters parameters) {
  if (connection_ == nullptr) return {failure_.code(), failure_.message()};
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const Parameter& parameter : parameters) {
    const std::string_view bytes =
        parameter.type_ == kBigint ? parameter.number_ : parameter.bytes_;
    types.push_back(parameter.type_);
    // A null pointer would be SQL's null.
    values.push_back(bytes.empty() ? "" : bytes.data());
    lengths.push_back(static_cast<int>(bytes.size()));
    queued_bytes_ += bytes.size();
  }
  queued_bytes_ += kWeightOfStatement;
  const int count = static_cast<int>(parameters.size());
  const std::vector<int> formats(count, kBinary);
  if (is_pooled_) {
    const int is_sent = PQsendQueryParams(connection_.get(), sql, count, types.data(),
                                          values.data(), lengths.data(), formats.data(), kBinary);
    return is_sent != 0 ? absl::OkStatus() : FailWithLastError();
  }
  const auto [entry, is_new] = prepared_.try_emplace(sql);
  if (is_new) entry->second = absl::StrCat("partita", prepared_.size());
  const char* name = entry->second.c_str();
  if ((is_new && PQsendPrepare(connection_.get(), name, sql, count, types.data()) == 0) ||
      PQsendQueryPrepared(connection_.get(), name, count, values.data(), lengths.data(),
                          formats.data(), kBinary) == 0)
    return FailWithLastError();
  return absl::OkStatus();
}

absl::Status Connection::CheckSilence(std::chrono::nanoseconds silence) {
  if (generation_ == 0) {
    if (connect_timeout_seconds_ <= 0 || silence <= std::chrono::seconds(connect_timeout_seconds_))
      return absl::OkStatus();
    return Fail(absl::StatusCode::kUnavailable,
                "the server does not answer; if it is a pooler, its pool may be too small");
  }
  if (silence <= options_.patience || (!IsOutdated() && options_.keeps_waiting()))
    return absl::OkStatus();
  options_.primary->NoteLost(generation_);
  return Fail(absl::StatusCode::kUnavailable, "the server does not answer");
}

absl::Status Connection::AwaitResult() {
  PGconn* connection = connection_.get();
  for (Clock::time_point last_heard = Clock::now(); PQisBusy(connection) != 0;) {
    const int has_more = PQflush(connection);
    if (has_more < 0) return FailWithLastError();
    // Flushing may have read the result.
    if (PQisBusy(connection) == 0) break;
    pollfd socket{.fd = descriptor(), .events = POLLIN};
    if (has_more > 0) socket.events |= POLLOUT;
    if (poll(&socket, 1, kPollMilliseconds) > 0) {
      if (PQconsumeInput(connection) == 0) return FailWithLastError();
      last_heard = Clock::now();
    } else {
      RETURN_IF_ERROR(CheckSilence(Clock::now() - last_heard));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Rows> Connection::Collect() {
  queued_bytes_ = 0;
  if (PQpipelineSync(connection_.get()) == 0) return FailWithLastError();
  for (Rows last;;) {
    RETURN_IF_ERROR(AwaitResult());
    Rows next(PQgetResult(connection_.get()));
    const PGresult* result = next.result_.get();
    // Each statement's results end with a null.
    if (result == nullptr && PQstatus(connection_.get()) == CONNECTION_OK) continue;
    const ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_PIPELINE_SYNC) {
      // A pooler also hands them to connections that never listen, where they would pile up.
      ReadNotifications();
      return last;
    }
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
      if (StateOf(result) == kReadOnlyState) options_.primary->NoteLost(generation_);
      const char* message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
      return message != nullptr ? Fail(CodeOf(StateOf(result)), message) : FailWithLastError();
    }
    is_listening_ |= std::string_view(PQcmdStatus(next.result_.get())) == "LISTEN";
    last = std::move(next);
  }
}

absl::Status Connection::Queue(const char* sql, Parameters parameters) {
  RETURN_IF_ERROR(Send(sql, parameters));
  return queued_bytes_ < kMaxQueuedBytes ? absl::OkStatus() : Collect().status();
}

absl::StatusOr<Rows> Connection::Query(const char* sql, Parameters parameters) {
  if (!is_in_transaction_) RETURN_IF_ERROR(Connect());
  Rows rows;
  const auto run = [&]() -> absl::Status {
    RETURN_IF_ERROR(Send(sql, parameters));
    ASSIGN_OR_RETURN(rows, Collect());
    return absl::OkStatus();
  };
  if (is_in_transaction_ || !is_pooled_) {
    RETURN_IF_ERROR(run());
  } else {
    // Behind a pooler, our settings hold only within a transaction.
    RETURN_IF_ERROR(Begin(kBegin, run));
    RETURN_IF_ERROR(Commit());
  }
  return rows;
}

// Leaves the transaction ready to commit, or else over.
absl::Status Connection::Begin(const char* sql, absl::FunctionRef<absl::Status()> body) {
  RETURN_IF_ERROR(Connect());
  is_in_transaction_ = true;
  bool is_ready = false;
  // Closing the connection rolls the transaction back, also if the body throws for want of memory.
  const absl::Cleanup end = [&] {
    is_in_transaction_ = false;
    if (!is_ready) connection_ = nullptr;
  };
  RETURN_IF_ERROR(Queue(sql));
  if (is_pooled_) {
    // The pooler may have turned to a standby, whose rows are old.
    RETURN_IF_ERROR(Queue(kRequireWritable));
    RETURN_IF_ERROR(Queue(kSettings, {int64_t{1}}));
  }
  RETURN_IF_ERROR(body());
  if (connection_ == nullptr) return {failure_.code(), failure_.message()};
  // All earlier results are collected first, so that only the COMMIT itself can be in doubt.
  if (queued_bytes_ > 0) RETURN_IF_ERROR(Collect().status());
  is_ready = true;
  return absl::OkStatus();
}

absl::Status Connection::Commit() {
  RETURN_IF_ERROR(Send("COMMIT", {}));
  RETURN_IF_ERROR(Collect().status());
  if (is_pooled_ && !is_listening_)
    options_.primary->KeepSpare({.connection = std::move(connection_), .generation = generation_});
  return absl::OkStatus();
}

absl::Status Connection::Transact(absl::FunctionRef<absl::Status()> body) {
  RETURN_IF_ERROR(Begin(kBegin, body));
  const absl::Status status = Commit();
  return status.ok() ? status : absl::UnknownError(status.message());
}

absl::Status Connection::Snapshot(absl::FunctionRef<absl::Status()> body) {
  RETURN_IF_ERROR(Begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", body));
  return Commit();
}

}  // namespace partita::postgres
