// The adapter for the native API, which proto/partita/v1/partita.proto defines.

#ifndef PARTITA_SERVER_API_NATIVE_NATIVE_SERVICE_H_
#define PARTITA_SERVER_API_NATIVE_NATIVE_SERVICE_H_

#include "server/models/model_manager.h"
#include "server/rpc/method.h"
#include "server/runtime/function_registry.h"

namespace partita {

// Makes partita.v1.Partita. The arguments must outlive the server. See RequesterOf for `is_public`.
Service MakeNativeService(Runtime& runtime, FunctionRegistry& functions, ModelManager& models,
                          bool is_public);

}  // namespace partita

#endif  // PARTITA_SERVER_API_NATIVE_NATIVE_SERVICE_H_
