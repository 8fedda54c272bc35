// Structured logging for the network layers and the daemon. The program decides how records are
// formatted and where they go; see server/daemon/log_output.h.

#ifndef PARTITA_SERVER_LOG_LOG_H_
#define PARTITA_SERVER_LOG_LOG_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace partita {

enum class LogLevel : uint8_t { kInfo, kWarning, kError };
using LogFields = std::vector<std::pair<std::string_view, std::string>>;
using LogWriter = void (*)(LogLevel level, std::string_view message, const LogFields& fields);

// Call this before any thread starts. Until then, records are dropped.
void SetLogWriter(LogWriter writer);

void LogInfo(std::string_view message, const LogFields& fields = {});
void LogWarning(std::string_view message, const LogFields& fields = {});
void LogError(std::string_view message);

// Logs warnings that clients can cause at will. It logs at most one a second, with the number that
// it has left out. Thread-safe.
class RateLimitedLog {
 public:
  void Warn(std::string_view message, LogFields fields = {});

 private:
  std::atomic<int64_t> last_second_ = -1;
  std::atomic<int64_t> left_out_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_LOG_LOG_H_
