// Errors that name the node at fault.

#ifndef PARTITA_GRAPH_IR_NODE_ERRORS_H_
#define PARTITA_GRAPH_IR_NODE_ERRORS_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "graph/ir/graph.h"

namespace partita {

// Prefixes an error's message with the node's name, op and function. An OK status stays OK.
absl::Status WithNodeContext(const absl::Status& status, const Origin& origin, std::string_view op);
absl::Status WithNodeContext(const absl::Status& status, const Node& node);

// For an error that comes out of a function which `caller` ran. It leaves the message as it is, and
// records the outermost node for FailedNodeName.
absl::Status WithOutermostNode(absl::Status status, const Origin& caller);

// Returns the outermost node that an error came through, which is the one that a session's client
// can find in its own graph.
std::optional<std::string> FailedNodeName(const absl::Status& status);

}  // namespace partita

#endif  // PARTITA_GRAPH_IR_NODE_ERRORS_H_
