// Summaries of the containers, which are the namespaces of functions and resources.

#ifndef PARTITA_SERVER_RUNTIME_CONTAINERS_H_
#define PARTITA_SERVER_RUNTIME_CONTAINERS_H_

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "server/runtime/function_registry.h"

namespace partita {

struct ContainerSummary {
  // kNativeRealm or kSessionRealm.
  std::string_view realm;
  std::string name;
  Durability durability = Durability::kOff;
  int64_t functions = 0;
  int64_t resources = 0;
  // These two are for replicas. `owner` is empty if no replica holds the container. `max_staleness`
  // is zero if only the owner serves it.
  std::string owner;
  std::chrono::milliseconds max_staleness{0};
};

// Returns the containers that the permit covers: the native ones by name, and then those that
// sessions share. A replica reports only what it has in memory.
std::vector<ContainerSummary> SummarizeContainers(Runtime& runtime,
                                                  const FunctionRegistry& functions,
                                                  const AccessPolicy& access_policy);

// The same, but a replica also reports the other replicas' containers, as they are in storage.
absl::StatusOr<std::vector<ContainerSummary>> SummarizeAllContainers(
    Runtime& runtime, const FunctionRegistry& functions, const AccessPolicy& access_policy);

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_CONTAINERS_H_
