#ifndef PARTITA_SERVER_STATE_STORAGE_DURABILITY_H_
#define PARTITA_SERVER_STATE_STORAGE_DURABILITY_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace partita {

enum class Durability : uint8_t {
  // Memory only.
  kOff,
  // What changed is stored about once a second, off the path of calls.
  kPeriodic,
  // A reply waits until all that its call wrote or saw is on disk.
  kSync,
};

std::string_view DurabilityName(Durability mode);
std::optional<Durability> DurabilityFromName(std::string_view name);

// A container's replies to retried requests are kept in this container beside
// it, and are as durable as it is.
inline constexpr std::string_view kRequestsPrefix = "requests/";

struct DurabilityPolicy {
  Durability Of(std::string_view container) const;

  // A realm that is not listed is off.
  std::map<std::string, Durability, std::less<>> by_realm;
  std::map<std::string, Durability, std::less<>> by_container;
};

// One write to the disk, which replies may wait for. Thread-safe.
class Flush {
 public:
  using Callback = std::function<void(const absl::Status&)>;

  // Later flushes have higher numbers, and fail if an earlier one does.
  explicit Flush(uint64_t number) : number_(number) {}

  uint64_t number() const { return number_; }

  // Calls back at once if it is over, and otherwise from the thread that ends it.
  void WhenOver(Callback callback);
  absl::Status Wait();
  // Why it failed, if it has.
  absl::Status failure() const;

  // Two steps, so that the outcome can be set under a lock and callbacks run outside.
  void SetOutcome(absl::Status status);
  void Notify();

 private:
  const uint64_t number_;
  mutable std::mutex mutex_;
  std::optional<absl::Status> outcome_;
  std::vector<Callback> callbacks_;
};

// What a reply must wait for. Null if nothing.
using PendingFlush = std::shared_ptr<Flush>;

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_STORAGE_DURABILITY_H_
