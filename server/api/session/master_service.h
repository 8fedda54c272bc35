// The adapter for TensorFlow 1's remote sessions, such as tf.Session("grpc://...").

#ifndef PARTITA_SERVER_API_SESSION_MASTER_SERVICE_H_
#define PARTITA_SERVER_API_SESSION_MASTER_SERVICE_H_

#include "server/rpc/method.h"
#include "server/session/session_manager.h"

namespace partita {

// Makes tensorflow.MasterService. The arguments must outlive the server.
Service MakeMasterService(Runtime& runtime, SessionManager& sessions);

}  // namespace partita

#endif  // PARTITA_SERVER_API_SESSION_MASTER_SERVICE_H_
