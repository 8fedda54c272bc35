// The protocol adapters. What they are given must outlive the server.

#ifndef PARTITA_SERVER_RPC_SERVICES_H_
#define PARTITA_SERVER_RPC_SERVICES_H_

#include "server/rpc/method.h"
#include "server/session/function_registry.h"
#include "server/session/session_manager.h"

namespace partita {

// partita.v1.Partita
Service MakeNativeService(Runtime& runtime, FunctionRegistry& functions);

// Its methods on whole containers, which MakeNativeService includes.
Service MakeContainerMethods(Runtime& runtime, FunctionRegistry& functions);

// tensorflow.MasterService
Service MakeMasterService(Runtime& runtime, SessionManager& sessions);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_SERVICES_H_
