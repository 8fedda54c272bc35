#include "graph/ir/node_errors.h"

#include "absl/strings/cord.h"

namespace partita {
namespace {

constexpr std::string_view kNodePayload = "partita/node";

}  // namespace

absl::Status WithNodeContext(const absl::Status& status, const Origin& origin,
                             std::string_view op) {
  if (status.ok()) return status;
  const std::string place =
      origin.function.empty() ? "" : absl::StrCat(" in function '", origin.function, "'");
  return WithOutermostNode(WithContext(status, "node '", origin.Path(), "' (", op, ")", place),
                           origin);
}

absl::Status WithNodeContext(const absl::Status& status, const Node& node) {
  return WithNodeContext(status, *node.origin, node.def().name);
}

absl::Status WithOutermostNode(absl::Status status, const Origin& caller) {
  const Origin* outermost = &caller;
  while (outermost->call_site != nullptr) outermost = outermost->call_site.get();
  if (outermost->function.empty()) status.SetPayload(kNodePayload, absl::Cord(outermost->name));
  return status;
}

std::optional<std::string> FailedNodeName(const absl::Status& status) {
  const std::optional<absl::Cord> name = status.GetPayload(kNodePayload);
  if (!name) return std::nullopt;
  return std::string(*name);
}

}  // namespace partita
