#ifndef PARTITA_SERVER_API_NATIVE_METHOD_GROUPS_H_
#define PARTITA_SERVER_API_NATIVE_METHOD_GROUPS_H_

#include "server/rpc/method.h"
#include "server/runtime/function_registry.h"

namespace partita {

// The native API's Deploy and StageTensors, which MakeNativeService includes.
Service MakeDeployMethods(Runtime& runtime, FunctionRegistry& functions);

}  // namespace partita

#endif  // PARTITA_SERVER_API_NATIVE_METHOD_GROUPS_H_
