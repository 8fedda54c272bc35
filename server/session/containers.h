#ifndef PARTITA_SERVER_SESSION_CONTAINERS_H_
#define PARTITA_SERVER_SESSION_CONTAINERS_H_

#include <string>
#include <string_view>
#include <vector>

#include "server/session/function_registry.h"

namespace partita {

struct ContainerSummary {
  // kNativeRealm or kSessionRealm.
  std::string_view realm;
  std::string name;
  Durability durability = Durability::kOff;
  int64_t functions = 0;
  int64_t resources = 0;
};

// Those that the permit covers: the native containers by name, and then the ones that sessions
// share.
std::vector<ContainerSummary> SummarizeContainers(Runtime& runtime,
                                                  const FunctionRegistry& functions,
                                                  const Permit& permit);

}  // namespace partita

#endif  // PARTITA_SERVER_SESSION_CONTAINERS_H_
