#include "server/state/postgres.h"

#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "kernels/tensor/errors.h"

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

// A plan that was made while a table was small would go on scanning it, or sorting all that a
// bitmap finds to give the first few rows. The timeouts free the locks of a client that the network
// has lost.
constexpr const char* kSettings = R"(
  SELECT set_config('enable_seqscan', 'off', false), set_config('enable_bitmapscan', 'off', false),
         set_config('jit', 'off', false),
         set_config('default_transaction_isolation', 'read committed', false),
         set_config('synchronous_commit', CASE current_setting('synchronous_commit')
                    WHEN 'off' THEN 'on' ELSE current_setting('synchronous_commit') END, false),
         set_config('idle_in_transaction_session_timeout', '60s', false),
         set_config('tcp_keepalives_idle', '5', false),
         set_config('tcp_keepalives_interval', '2', false),
         set_config('tcp_keepalives_count', '3', false),
         set_config('tcp_user_timeout', '11000', false))";

absl::StatusCode CodeOf(const PGresult* result) {
  const char* field = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  const std::string_view state = field != nullptr ? field : "";
  if (state == kRefusedState) return absl::StatusCode::kAborted;
  // Damaged data or a damaged index; then a limit, such as that on a key's length.
  if (state == "XX001" || state == "XX002") return absl::StatusCode::kDataLoss;
  return state == "54000" ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kUnavailable;
}

}  // namespace

absl::Status CheckUrl(const std::string& url) {
  if (!url.starts_with("postgresql://") && !url.starts_with("postgres://"))
    return InvalidArgument("it must start with postgresql://");
  PQconninfoOption* parsed = PQconninfoParse(url.c_str(), nullptr);
  if (parsed == nullptr) {
    return InvalidArgument(
        "it is not a URL that libpq reads, such as postgresql://USER@HOST:5432/DATABASE; check its "
        "parameters, and percent-encode special characters");
  }
  PQconninfoFree(parsed);
  return absl::OkStatus();
}

std::string ArrayOf(std::span<const int64_t> numbers) {
  return absl::StrCat("{", absl::StrJoin(numbers, ","), "}");
}

Parameter::Parameter(int64_t number) : type_(kBigint) {
  for (int shift = 56; shift >= 0; shift -= 8) number_ += static_cast<char>(number >> shift);
}
Parameter::Parameter(std::string_view bytes) : type_(kBytea), bytes_(bytes) {}
Parameter::Parameter(Text text) : type_(kText), bytes_(text.value) {}

void Closer::operator()(pg_conn* connection) const { PQfinish(connection); }
void Closer::operator()(pg_result* result) const { PQclear(result); }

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

bool Connection::TakeNotifications() {
  if (connection_ == nullptr) return false;
  ReadWhatHasCome();
  if (connection_ == nullptr) return true;
  bool has_any = false;
  while (PGnotify* notification = PQnotifies(connection_.get())) {
    PQfreemem(notification);
    has_any = true;
  }
  return has_any;
}

absl::Status Connection::Connect() {
  // The server may have restarted since the last use.
  ReadWhatHasCome();
  if (connection_ != nullptr) return absl::OkStatus();
  // The URL overrides what comes before it, and not what comes after. Without TCP's timeouts, a
  // connection to a host that has vanished would hang while new ones work.
  const std::array<std::pair<const char*, const char*>, 9> settings = {
      {{"connect_timeout", "3"},
       {"keepalives_idle", "5"},
       {"keepalives_interval", "2"},
       {"keepalives_count", "3"},
       {"tcp_user_timeout", "11000"},
       {"dbname", options_.url.c_str()},
       {"application_name", options_.application.c_str()},
       {"client_encoding", "UTF8"},
       {nullptr, nullptr}}};
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : settings) {
    keys.push_back(key);
    values.push_back(value);
  }
  connection_.reset(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
  PGconn* connection = connection_.get();
  if (PQstatus(connection) != CONNECTION_OK || PQsetnonblocking(connection, 1) != 0 ||
      PQenterPipelineMode(connection) == 0)
    return FailWithLastError();
  PQsetNoticeProcessor(connection, [](void* /*unused*/, const char* /*notice*/) {}, nullptr);
  prepared_.clear();
  RETURN_IF_ERROR(Send(kSettings, {}));
  return Collect().status();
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
  const auto [entry, is_new] = prepared_.try_emplace(sql);
  if (is_new) entry->second = absl::StrCat("partita", prepared_.size());
  const char* name = entry->second.c_str();
  if ((is_new && PQsendPrepare(connection_.get(), name, sql, count, types.data()) == 0) ||
      PQsendQueryPrepared(connection_.get(), name, count, values.data(), lengths.data(),
                          formats.data(), kBinary) == 0)
    return FailWithLastError();
  return absl::OkStatus();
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
    } else if (Clock::now() - last_heard > options_.patience && !options_.keeps_waiting()) {
      return Fail(absl::StatusCode::kUnavailable, "the server does not answer");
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
    if (status == PGRES_PIPELINE_SYNC) return last;
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
      const char* message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
      return message != nullptr ? Fail(CodeOf(result), message) : FailWithLastError();
    }
    last = std::move(next);
  }
}

absl::Status Connection::Queue(const char* sql, Parameters parameters) {
  RETURN_IF_ERROR(Send(sql, parameters));
  return queued_bytes_ < kMaxQueuedBytes ? absl::OkStatus() : Collect().status();
}

absl::StatusOr<Rows> Connection::Query(const char* sql, Parameters parameters) {
  if (!is_in_transaction_) RETURN_IF_ERROR(Connect());
  RETURN_IF_ERROR(Send(sql, parameters));
  return Collect();
}

// Leaves the transaction ready to commit, or else over.
absl::Status Connection::Begin(const char* sql, absl::FunctionRef<absl::Status()> body) {
  RETURN_IF_ERROR(Connect());
  is_in_transaction_ = true;
  bool is_ready = false;
  // Closing rolls back. The body may throw for want of memory.
  const absl::Cleanup end = [&] {
    is_in_transaction_ = false;
    if (!is_ready) connection_ = nullptr;
  };
  RETURN_IF_ERROR(Queue(sql));
  RETURN_IF_ERROR(body());
  if (connection_ == nullptr) return {failure_.code(), failure_.message()};
  // So that nothing but the commit itself can leave a doubt.
  if (queued_bytes_ > 0) RETURN_IF_ERROR(Collect().status());
  is_ready = true;
  return absl::OkStatus();
}

absl::Status Connection::Transact(absl::FunctionRef<absl::Status()> body) {
  RETURN_IF_ERROR(Begin("BEGIN", body));
  RETURN_IF_ERROR(Send("COMMIT", {}));
  const absl::Status status = Collect().status();
  return status.ok() ? status : absl::UnknownError(status.message());
}

absl::Status Connection::Snapshot(absl::FunctionRef<absl::Status()> body) {
  RETURN_IF_ERROR(Begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", body));
  RETURN_IF_ERROR(Send("COMMIT", {}));
  return Collect().status();
}

}  // namespace partita::postgres
