#include "server/runtime/containers.h"

#include <array>
#include <map>

#include "server/cluster/cluster.h"

namespace partita {
namespace {

constexpr std::array<std::string_view, 2> kRealms = {kNativeRealm, kSessionRealm};

// The keys are the store's names for the containers, which sort in the order of kRealms.
using Summaries = std::map<std::string, ContainerSummary>;

ContainerSummary& EntryOf(const std::string& name, ResourceStore& store, Summaries& summaries) {
  const auto [entry, is_new] = summaries.try_emplace(name);
  if (is_new) entry->second.durability = store.DurabilityOf(name);
  return entry->second;
}

Summaries SummarizeMemory(ResourceStore& store, const FunctionRegistry& functions) {
  Summaries summaries;
  for (const std::string_view realm : kRealms) {
    for (const auto& [cell, state] :
         store.List(absl::StrCat(realm, "/"), ResourceStore::Match::kByPrefix))
      ++EntryOf(cell->container(), store, summaries).resources;
  }
  for (const std::string& name : store.ConfiguredContainers()) EntryOf(name, store, summaries);
  for (const auto& [name, count] : functions.FunctionCounts())
    EntryOf(absl::StrCat(kNativeRealm, "/", name), store, summaries).functions = count;
  return summaries;
}

std::vector<ContainerSummary> Permitted(Summaries summaries, const AccessPolicy& access_policy) {
  std::vector<ContainerSummary> list;
  for (auto& [name, summary] : summaries) {
    const size_t slash = name.find('/');
    const auto* realm = std::ranges::find(kRealms, name.substr(0, slash));
    if (realm == kRealms.end() || !access_policy.Check(name).ok()) continue;
    summary.realm = *realm;
    summary.name = name.substr(slash + 1);
    list.push_back(std::move(summary));
  }
  return list;
}

}  // namespace

std::vector<ContainerSummary> SummarizeContainers(Runtime& runtime,
                                                  const FunctionRegistry& functions,
                                                  const AccessPolicy& access_policy) {
  return Permitted(SummarizeMemory(runtime.store(), functions), access_policy);
}

absl::StatusOr<std::vector<ContainerSummary>> SummarizeAllContainers(
    Runtime& runtime, const FunctionRegistry& functions, const AccessPolicy& access_policy) {
  if (runtime.cluster() == nullptr) return SummarizeContainers(runtime, functions, access_policy);
  ASSIGN_OR_RETURN(const ContainerLister::Overview stored,
                   runtime.cluster()->container_lister().Take(kRealms));
  ResourceStore& store = runtime.store();
  Summaries summaries = SummarizeMemory(store, functions);
  for (const auto& [name, count] : stored.resource_counts) {
    if (!store.shards().Owns(GroupOf(name))) EntryOf(name, store, summaries).resources = count;
  }
  for (const auto& [name, mode] : stored.modes) EntryOf(name, store, summaries).durability = mode;
  for (const auto& [name, bound] : stored.max_staleness)
    EntryOf(name, store, summaries).max_staleness = bound;
  for (auto& [name, summary] : summaries) {
    if (const auto owner = stored.owners.find(GroupOf(name)); owner != stored.owners.end())
      summary.owner = owner->second;
  }
  return Permitted(std::move(summaries), access_policy);
}

}  // namespace partita
