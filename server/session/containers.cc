#include "server/session/containers.h"

#include <map>

namespace partita {

std::vector<ContainerSummary> SummarizeContainers(Runtime& runtime,
                                                  const FunctionRegistry& functions,
                                                  const Permit& permit) {
  ResourceStore& store = runtime.store();
  std::vector<ContainerSummary> summaries;
  for (const std::string_view realm : {kNativeRealm, kSessionRealm}) {
    const std::string prefix = absl::StrCat(realm, "/");
    std::map<std::string, ContainerSummary> containers;
    for (const auto& [cell, state] : store.List(prefix, ResourceStore::Match::kByPrefix))
      ++containers[cell->container()].resources;
    for (const std::string& name : store.ConfiguredContainers()) {
      if (name.starts_with(prefix)) containers.try_emplace(name);
    }
    if (realm == kNativeRealm) {
      for (const std::string& name : functions.ContainerNames())
        containers[prefix + name].functions = std::ssize(*functions.Library(name));
    }
    for (auto& [name, summary] : containers) {
      if (!permit.Check(name).ok()) continue;
      summary.realm = realm;
      summary.name = name.substr(prefix.size());
      summary.durability = store.DurabilityOf(name);
      summaries.push_back(std::move(summary));
    }
  }
  return summaries;
}

}  // namespace partita
