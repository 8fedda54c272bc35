// The limit that --max_nodes sets on a container, a session or an eager context.

#ifndef PARTITA_SERVER_RUNTIME_NODE_LIMIT_H_
#define PARTITA_SERVER_RUNTIME_NODE_LIMIT_H_

#include "graph/import/library.h"
#include "server/runtime/runtime.h"
#include "tensor/errors.h"

namespace partita {

// A function counts as one more than its nodes, so that empty ones count too.
inline int64_t CountNodes(const StoredFunction& function) { return function.body.size() + 1; }

// `holder` starts the error message, as in "the session".
inline absl::Status CheckNodeCount(const Runtime& runtime, std::string_view holder, int64_t nodes) {
  if (nodes <= runtime.options().max_nodes) return absl::OkStatus();
  return ResourceExhausted(holder, " would have ", nodes, " nodes, but --max_nodes is ",
                           runtime.options().max_nodes);
}

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_NODE_LIMIT_H_
