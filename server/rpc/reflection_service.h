#ifndef PARTITA_SERVER_RPC_REFLECTION_SERVICE_H_
#define PARTITA_SERVER_RPC_REFLECTION_SERVICE_H_

#include <vector>

#include "server/rpc/method.h"

namespace partita {

// Adds both versions of gRPC's reflection service, which describe `services`. gRPC's own is not
// used, since it takes a thread for each stream and parses requests of any size, outside the
// guards.
void AddReflection(std::vector<Service>& services);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_REFLECTION_SERVICE_H_
