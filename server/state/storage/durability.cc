#include "server/state/storage/durability.h"

#include "absl/strings/strip.h"

namespace partita {

std::string_view DurabilityName(Durability mode) {
  if (mode == Durability::kOff) return "off";
  return mode == Durability::kPeriodic ? "periodic" : "sync";
}

std::optional<Durability> DurabilityFromName(std::string_view name) {
  for (const Durability mode : {Durability::kOff, Durability::kPeriodic, Durability::kSync}) {
    if (DurabilityName(mode) == name) return mode;
  }
  return std::nullopt;
}

Durability DurabilityPolicy::Of(std::string_view container) const {
  absl::ConsumePrefix(&container, kRequestsPrefix);
  if (const auto chosen = by_container.find(container); chosen != by_container.end())
    return chosen->second;
  const auto realm = by_realm.find(container.substr(0, container.find('/')));
  return realm == by_realm.end() ? Durability::kOff : realm->second;
}

}  // namespace partita
