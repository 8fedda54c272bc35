#include "server/api/serving/json/requests.h"

#include "tensor/errors.h"

namespace partita {

absl::StatusOr<JsonRequest> JsonRequest::Parse(std::string_view body) {
  JsonRequest request;
  ASSIGN_OR_RETURN(request.document, JsonDocument::Parse(body));
  JsonCursor json(*request.document);
  if (json.type() != JsonCursor::Type::kObject)
    return InvalidArgument("the request must be an object (Is not object)");
  std::optional<JsonCursor> signature;
  const std::pair<std::string_view, std::optional<JsonCursor>*> members[] = {
      {"signature_name", &signature},
      {"instances", &request.instances},
      {"inputs", &request.inputs},
      {"context", &request.context},
      {"examples", &request.examples}};
  for (json.Enter(); json.Next(); json.Skip()) {
    const std::string_view key = json.TakeString();
    for (const auto& [name, member] : members) {
      if (key == name && !member->has_value()) *member = json;
    }
  }
  if (!signature) return request;
  if (signature->type() != JsonCursor::Type::kString)
    return InvalidArgument("'signature_name' key must be a string value.");
  request.signature = signature->TakeString();
  return request;
}

}  // namespace partita
