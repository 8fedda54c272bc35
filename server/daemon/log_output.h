// Writes the log to standard error. A record is one line, whatever text it is given.

#ifndef PARTITA_SERVER_DAEMON_LOG_OUTPUT_H_
#define PARTITA_SERVER_DAEMON_LOG_OUTPUT_H_

#include <cstdint>
#include <string_view>

namespace partita {

enum class LogFormat : uint8_t { kText, kJson };

// Call this before any thread starts. It also takes over what gRPC and Protobuf log.
void StartLogging(LogFormat format);

// Logs a line that a call prints. It allows a burst of 100 lines, and then 10 a second.
void LogPrinted(std::string_view text);

}  // namespace partita

#endif  // PARTITA_SERVER_DAEMON_LOG_OUTPUT_H_
