#ifndef PARTITA_SERVER_API_MODEL_REQUESTER_H_
#define PARTITA_SERVER_API_MODEL_REQUESTER_H_

#include "server/models/model_manager.h"
#include "server/rpc/method.h"

namespace partita {

// Describes the sender of a request that changes the served models. `is_public` says whether the
// network can reach the port at which the request arrived. On such a port, only a token shows that
// an administrator has sent it.
inline ModelManager::Requester RequesterOf(const Rpc& rpc, bool is_public) {
  return {.cancellation = rpc.cancellation(), .is_confined = is_public && !rpc.caller->has_token()};
}

}  // namespace partita

#endif  // PARTITA_SERVER_API_MODEL_REQUESTER_H_
