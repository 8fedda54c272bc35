// Copies of state, in files below the daemon's file root.

#ifndef PARTITA_SERVER_RUNTIME_TRANSFER_H_
#define PARTITA_SERVER_RUNTIME_TRANSFER_H_

#include <string>
#include <vector>

#include "server/runtime/callable.h"

namespace partita {

// Both return the names of the resources. A variable is saved under its name,
// and a table as NAME-keys and NAME-values, as TensorFlow's Saver does.

// Writes the container, as of one commit, as a TensorFlow checkpoint.
absl::StatusOr<std::vector<std::string>> ExportContainer(Runtime& runtime, const Resolver& resolver,
                                                         const std::string& prefix,
                                                         const CallContext& context);

// Adds every tensor of a checkpoint as a variable, in one transaction. A name that
// is taken fails it, unless `replace` is set.
absl::StatusOr<std::vector<std::string>> ImportContainer(Runtime& runtime, const Resolver& resolver,
                                                         const std::string& prefix, bool replace,
                                                         const CallContext& context);

// Makes `folder` a data directory that holds all that is stored.
absl::Status BackUp(Runtime& runtime, const std::string& folder, const CallContext& context);

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_TRANSFER_H_
