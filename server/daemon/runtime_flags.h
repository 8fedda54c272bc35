// The flags for devices, plans and state.

#ifndef PARTITA_SERVER_DAEMON_RUNTIME_FLAGS_H_
#define PARTITA_SERVER_DAEMON_RUNTIME_FLAGS_H_

#include "server/runtime/runtime.h"

namespace partita {

// This also opens the GPUs.
absl::StatusOr<Runtime::Options> ReadRuntimeFlags(bool has_default_data_dir);

}  // namespace partita

#endif  // PARTITA_SERVER_DAEMON_RUNTIME_FLAGS_H_
