#include "server/state/transaction/ownership.h"

#include <ctime>

#include "absl/strings/strip.h"
#include "server/state/storage/durability.h"

namespace partita {

std::string_view GroupOf(std::string_view container) {
  absl::ConsumePrefix(&container, kRequestsPrefix);
  if (container.starts_with(kPrivateRealmPrefix)) return {};
  return container.substr(0, container.find('/', container.find('/') + 1));
}

LeaseClock::Time LeaseClock::Now() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace partita
