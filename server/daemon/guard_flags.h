// The flags that say who may call, and how much.

#ifndef PARTITA_SERVER_DAEMON_GUARD_FLAGS_H_
#define PARTITA_SERVER_DAEMON_GUARD_FLAGS_H_

#include <memory>
#include <string>

#include "server/net/tls.h"
#include "server/rpc/request_pipeline.h"
#include "server/session/session_manager.h"

namespace partita {

struct GuardConfig {
  // Whether the operator has said who may call: by tokens, by certificates, or anyone.
  bool has_policy = false;
  // These are empty and null if their flags are not given.
  std::string tokens_file;
  std::shared_ptr<Tls> tls;

  RequestPipeline::Limits pipeline;
  SessionLimits sessions;
  int64_t max_nodes = 0;
  uint64_t resident_bytes = 0;
};

// The defaults depend on the budget for tensors and on the cores. It raises the process's limit on
// open files as far as it may.
absl::StatusOr<GuardConfig> ReadGuardFlags(uint64_t tensor_bytes, int cores);

// Loads the keys in the files that the --tls_* flags name.
absl::Status LoadTlsFiles(Tls& tls);

}  // namespace partita

#endif  // PARTITA_SERVER_DAEMON_GUARD_FLAGS_H_
