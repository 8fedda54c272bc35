// The protocol adapters. What they are given must outlive the server.

#ifndef PARTITA_SERVER_API_SERVICES_H_
#define PARTITA_SERVER_API_SERVICES_H_

#include "server/net/http.h"
#include "server/rpc/method.h"
#include "server/runtime/function_registry.h"
#include "server/session/session_manager.h"

namespace partita {

// Declared in server/session/eager_context.h, server/models/model_manager.h and serving_api.h.
struct EagerContexts;
class ModelManager;
class ServingApi;

// partita.v1.Partita. Here and below, `is_public` is as for RequesterOf.
Service MakeNativeService(Runtime& runtime, FunctionRegistry& functions, ModelManager& models,
                          bool is_public);
// Its methods on models and on whole containers, which MakeNativeService includes.
Service MakeModelMethods(ModelManager& models, bool is_public);
Service MakeContainerMethods(Runtime& runtime, FunctionRegistry& functions);

// tensorflow.MasterService
Service MakeMasterService(Runtime& runtime, SessionManager& sessions);

// tensorflow.eager.EagerService and tensorflow.WorkerService
std::vector<Service> MakeEagerServices(Runtime& runtime, EagerContexts& contexts);
// tensorflow.rpc.RpcService
Service MakeFunctionRpcService(Runtime& runtime, FunctionRegistry& functions);

// tensorflow.serving.PredictionService and ModelService
std::vector<Service> MakeServingServices(const ServingApi& api, bool is_public);
// Adds both versions of gRPC's reflection, which describe the services.
void AddReflection(std::vector<Service>& services);

// TensorFlow Serving's routes.
HttpHandler MakeRestApi(const ServingApi& api);

}  // namespace partita

#endif  // PARTITA_SERVER_API_SERVICES_H_
