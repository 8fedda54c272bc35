#include "client/native/traffic.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/numbers.h"

namespace partita {

Traffic ProcessTraffic() {
  Traffic traffic;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    int descriptor = 0;
    if (!absl::SimpleAtoi(entry.path().filename().string(), &descriptor)) continue;
    if (descriptor <= STDERR_FILENO) continue;
    tcp_info info{};
    socklen_t size = sizeof(info);
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) continue;
    traffic.bytes_sent += info.tcpi_bytes_acked;
    traffic.bytes_received += info.tcpi_bytes_received;
  }
  return traffic;
}

}  // namespace partita
