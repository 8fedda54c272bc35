#ifndef PARTITA_SERVER_STATE_STORAGE_DURABILITY_H_
#define PARTITA_SERVER_STATE_STORAGE_DURABILITY_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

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

// The remembered replies of a container are kept in another, whose name has this prefix and whose
// durability is the same.
inline constexpr std::string_view kRequestsPrefix = "requests/";

// Gives each container its own durability if one was set, and otherwise that of its realm, which is
// the part of its name before the first slash.
struct DurabilityPolicy {
  using Modes = std::map<std::string, Durability, std::less<>>;

  Durability Of(std::string_view container) const;

  // A realm that is not listed is off.
  Modes by_realm;
  Modes by_container;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_STORAGE_DURABILITY_H_
