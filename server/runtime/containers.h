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
  // These two are for replicas. Empty if none has it now; zero if only that one serves it.
  std::string owner;
  std::chrono::milliseconds max_staleness{0};
};

// Those that the permit covers: the native containers by name, and then the ones that sessions
// share. A replica tells of what it has in memory.
std::vector<ContainerSummary> SummarizeContainers(Runtime& runtime,
                                                  const FunctionRegistry& functions,
                                                  const Permit& permit);

// The same, but a replica tells of the others' containers too, as they are stored.
absl::StatusOr<std::vector<ContainerSummary>> SummarizeAllContainers(
    Runtime& runtime, const FunctionRegistry& functions, const Permit& permit);

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_CONTAINERS_H_
