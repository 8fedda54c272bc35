// The groups of native methods that have files of their own. MakeNativeService includes them.

#ifndef PARTITA_SERVER_API_NATIVE_METHOD_GROUPS_H_
#define PARTITA_SERVER_API_NATIVE_METHOD_GROUPS_H_

#include "server/models/model_manager.h"
#include "server/rpc/method.h"
#include "server/runtime/function_registry.h"

namespace partita {

// Deploy and StageTensors.
Service MakeDeployMethods(Runtime& runtime, FunctionRegistry& functions);
// The methods that list, configure, export, import and back up whole containers.
Service MakeContainerMethods(Runtime& runtime, FunctionRegistry& functions);
// The methods that add, change, remove and list served models.
Service MakeModelMethods(ModelManager& models, bool is_public);

}  // namespace partita

#endif  // PARTITA_SERVER_API_NATIVE_METHOD_GROUPS_H_
