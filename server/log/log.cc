#include "server/log/log.h"

#include <chrono>

#include "absl/strings/str_cat.h"

namespace partita {
namespace {

LogWriter log_writer = [](LogLevel, std::string_view, const LogFields&) {};

}  // namespace

void SetLogWriter(LogWriter writer) { log_writer = writer; }

void LogInfo(std::string_view message, const LogFields& fields) {
  log_writer(LogLevel::kInfo, message, fields);
}

void LogWarning(std::string_view message, const LogFields& fields) {
  log_writer(LogLevel::kWarning, message, fields);
}

void LogError(std::string_view message) { log_writer(LogLevel::kError, message, {}); }

void RateLimitedLog::Warn(std::string_view message, LogFields fields) {
  const int64_t second =
      std::chrono::steady_clock::now().time_since_epoch() / std::chrono::seconds(1);
  if (last_second_.exchange(second) == second) {
    ++left_out_;
    return;
  }
  if (const int64_t count = left_out_.exchange(0); count > 0)
    fields.emplace_back("left_out", absl::StrCat(count));
  LogWarning(message, fields);
}

}  // namespace partita
