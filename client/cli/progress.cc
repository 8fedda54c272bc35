#include "client/cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace partita::cli {
namespace {

constexpr std::chrono::milliseconds kQuietTime(500);
constexpr std::chrono::milliseconds kTerminalInterval(100);
constexpr std::chrono::milliseconds kLogInterval(1000);
constexpr uint64_t kMebibyte = 1 << 20;
// Fewer received bytes than this may be only HTTP/2's control frames, and not yet a reply.
constexpr uint64_t kReplyThreshold = 1 << 16;
constexpr std::string_view kEraseLine = "\r\x1b[K";

std::string InMebibytes(uint64_t bytes) {
  return absl::StrFormat("%.1f MiB", static_cast<double>(bytes) / kMebibyte);
}

}  // namespace

Progress::Progress(uint64_t request_bytes, bool keeps_total)
    : request_bytes_(request_bytes),
      keeps_total_(keeps_total),
      is_terminal_(isatty(STDERR_FILENO) == 1),
      watcher_([this] { Watch(); }) {}

Progress::~Progress() {
  done_.set_value();
  watcher_.join();
  if (has_shown_ && is_terminal_) std::cerr << kEraseLine;
  Sample();
  if (keeps_total_ && (has_shown_ || moved_.bytes_sent + moved_.bytes_received >= kMebibyte)) {
    std::cerr << "sent " << InMebibytes(moved_.bytes_sent) << " and received "
              << InMebibytes(moved_.bytes_received) << " in " << Elapsed() << '\n';
  }
}

void Progress::Watch() {
  const std::future<void> done = done_.get_future();
  const std::chrono::milliseconds interval = is_terminal_ ? kTerminalInterval : kLogInterval;
  while (done.wait_for(has_shown_ ? interval : kQuietTime) == std::future_status::timeout) {
    Sample();
    const std::string line = absl::StrCat(State(), ", ", Elapsed());
    std::cerr << (is_terminal_ ? absl::StrCat(kEraseLine, line) : line + '\n');
    has_shown_ = true;
  }
}

// The counters of a connection vanish when it breaks, so this keeps the highest values seen.
void Progress::Sample() {
  const Traffic now = ProcessTraffic();
  if (now.bytes_sent < before_.bytes_sent || now.bytes_received < before_.bytes_received) return;
  moved_.bytes_sent = std::max(moved_.bytes_sent, now.bytes_sent - before_.bytes_sent);
  moved_.bytes_received =
      std::max(moved_.bytes_received, now.bytes_received - before_.bytes_received);
}

std::string Progress::State() const {
  if (moved_.bytes_sent > 0 && moved_.bytes_sent < request_bytes_) {
    return absl::StrCat("sending: ", InMebibytes(moved_.bytes_sent), " of ",
                        InMebibytes(request_bytes_), " (", 100 * moved_.bytes_sent / request_bytes_,
                        "%)");
  }
  if (moved_.bytes_received < kReplyThreshold) return "waiting for the daemon";
  return absl::StrCat("receiving: ", InMebibytes(moved_.bytes_received));
}

std::string Progress::Elapsed() const {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  return absl::StrFormat("%.1f s", elapsed.count());
}

}  // namespace partita::cli
