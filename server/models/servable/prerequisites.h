// Checks at load time that a compiled signature has all that it needs beyond its inputs.

#ifndef PARTITA_SERVER_MODELS_SERVABLE_PREREQUISITES_H_
#define PARTITA_SERVER_MODELS_SERVABLE_PREREQUISITES_H_

#include <set>

#include "server/runtime/callable.h"

namespace partita {

// Fails if every call reaches a placeholder that nothing feeds.
absl::Status CheckPlaceholders(const Callable& function);

// Returns the resources that a call may initialise.
std::set<const Resource*> FindSettable(const Callable& function);

// Fails if every call needs the value of a variable or a table that is not among `provided`.
absl::Status CheckResources(const Callable& function, const std::set<const Resource*>& provided);

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVABLE_PREREQUISITES_H_
