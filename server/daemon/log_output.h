// The daemon's log, on standard error. A record is one line, whatever text it is given.

#ifndef PARTITA_SERVER_DAEMON_LOG_OUTPUT_H_
#define PARTITA_SERVER_DAEMON_LOG_OUTPUT_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace partita {

enum class LogFormat : uint8_t { kText, kJson };
using LogFields = std::vector<std::pair<std::string_view, std::string>>;

// Before any thread starts. It also takes over what gRPC and Protobuf log.
void StartLogging(LogFormat format);

void LogInfo(std::string_view message, const LogFields& fields = {});
void LogWarning(std::string_view message, const LogFields& fields = {});
void LogError(std::string_view message);
// For a line that a call prints. It logs 100 at once, and then 10 a second.
void LogPrinted(std::string_view text);

// For warnings that callers can cause at will. It logs one a second at most, with the number that
// it has left out. Thread-safe.
class RateLimitedLog {
 public:
  void Warn(std::string_view message, LogFields fields = {});

 private:
  std::atomic<int64_t> last_second_ = -1;
  std::atomic<int64_t> left_out_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_DAEMON_LOG_OUTPUT_H_
