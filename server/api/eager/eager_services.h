// The adapter for TensorFlow 2's eager clients. The arguments must outlive the server.

#ifndef PARTITA_SERVER_API_EAGER_EAGER_SERVICES_H_
#define PARTITA_SERVER_API_EAGER_EAGER_SERVICES_H_

#include <vector>

#include "server/rpc/method.h"
#include "server/runtime/function_registry.h"
#include "server/session/eager_context.h"

namespace partita {

// Makes tensorflow.eager.EagerService and tensorflow.WorkerService, through which a client runs its
// ops and functions on the daemon's devices.
std::vector<Service> MakeEagerServices(Runtime& runtime, EagerContexts& contexts);

// Makes tensorflow.rpc.RpcService, through which a client calls registered functions by name.
Service MakeFunctionRpcService(Runtime& runtime, FunctionRegistry& functions);

}  // namespace partita

#endif  // PARTITA_SERVER_API_EAGER_EAGER_SERVICES_H_
