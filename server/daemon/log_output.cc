#include "server/daemon/log_output.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>

#include "absl/base/no_destructor.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#include "formats/io/escape.h"
#include "server/log/log.h"
#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"

namespace partita {
namespace {

constexpr size_t kMaxFieldBytes = 500;

bool writes_json = false;

void Write(spdlog::level::level_enum level, std::string_view message, const LogFields& fields,
           size_t max_field_bytes) {
  std::string line = writes_json ? R"("message":)" + JsonString(message) : EscapeControls(message);
  for (const auto& [key, value] : fields) {
    absl::StrAppend(&line, writes_json ? "," + JsonString(key) + ":" : absl::StrCat(" ", key, "="),
                    JsonString(value.substr(0, max_field_bytes)));
  }
  spdlog::log(level, "{}", line);
}

void WriteRecord(LogLevel level, std::string_view message, const LogFields& fields) {
  constexpr std::array kLevels = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  Write(kLevels[static_cast<int>(level)], message, fields, kMaxFieldBytes);
}

class LibrarySink final : public absl::LogSink {
 public:
  void Send(const absl::LogEntry& entry) override {
    if (entry.log_severity() != absl::LogSeverity::kError) return;
    log_.Warn("a library reports an error", {{"source", std::string(entry.source_basename())},
                                             {"text", std::string(entry.text_message())}});
  }

 private:
  RateLimitedLog log_;
};

}  // namespace

void StartLogging(LogFormat format) {
  writes_json = format == LogFormat::kJson;
  spdlog::set_default_logger(spdlog::stderr_color_mt("partitad"));
  spdlog::set_pattern(writes_json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%e%z","level":"%l",%v})"
                                  : "%Y-%m-%dT%H:%M:%S.%e%z %^%l%$ %v");
  SetLogWriter(WriteRecord);
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  static absl::NoDestructor<LibrarySink> sink;
  absl::AddLogSink(sink.get());
}

void LogPrinted(std::string_view text) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval(100);
  constexpr int kBurst = 100;
  static std::mutex mutex;
  // A leaky bucket: this is when the lines logged so far would all be out, at one for each
  // interval.
  static Clock::time_point drained;
  static int64_t left_out = 0;

  const Clock::time_point now = Clock::now();
  std::unique_lock lock(mutex);
  if (drained >= now + kBurst * kInterval) {
    ++left_out;
    return;
  }
  drained = std::max(drained, now) + kInterval;
  LogFields fields = {{"text", std::string(text)}};
  if (left_out > 0) fields.emplace_back("left_out", absl::StrCat(std::exchange(left_out, 0)));
  lock.unlock();
  Write(spdlog::level::info, "a call printed", fields, /*max_field_bytes=*/std::string::npos);
}

}  // namespace partita
