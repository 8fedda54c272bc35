// Export, import and backup of resources, through files below the daemon's file root.

#ifndef PARTITA_SERVER_RUNTIME_TRANSFER_H_
#define PARTITA_SERVER_RUNTIME_TRANSFER_H_

#include <string>
#include <vector>

#include "server/runtime/callable.h"

namespace partita {

// ExportContainer and ImportContainer return the names of the resources. A variable is saved under
// its name, and a table as NAME-keys and NAME-values, as TensorFlow's Saver does.

// Writes one snapshot of the container as a TensorFlow checkpoint.
absl::StatusOr<std::vector<std::string>> ExportContainer(Runtime& runtime, const Resolver& resolver,
                                                         const std::string& prefix,
                                                         const CallContext& context);

// Adds every tensor of a checkpoint as a variable, in one transaction. It fails if a name is taken,
// unless `replace` is set.
absl::StatusOr<std::vector<std::string>> ImportContainer(Runtime& runtime, const Resolver& resolver,
                                                         const std::string& prefix, bool replace,
                                                         const CallContext& context);

// Makes `folder` a data directory that holds all that is stored.
absl::Status BackUp(Runtime& runtime, const std::string& folder, const CallContext& context);

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_TRANSFER_H_
