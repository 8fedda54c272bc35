#include "server/rpc/json/requests.h"

#include "absl/strings/strip.h"
#include "formats/text.h"
#include "kernels/tensor/errors.h"

namespace partita {

absl::StatusOr<JsonRequest> JsonRequest::Parse(std::string_view body) {
  JsonRequest request;
  // A body may come from a file that an editor or a Windows shell saved.
  if (body.substr(0, 4).find('\0') != std::string_view::npos) {
    request.decoded = std::make_unique<std::string>(DecodeKnownText(std::string(body)));
    body = *request.decoded;
  }
  absl::ConsumePrefix(&body, kByteOrderMark);
  std::optional<JsonCursor> signature;
  const std::pair<std::string_view, std::optional<JsonCursor>*> members[] = {
      {"signature_name", &signature},
      {"instances", &request.instances},
      {"inputs", &request.inputs},
      {"context", &request.context},
      {"examples", &request.examples}};
  RETURN_IF_ERROR(CheckJsonObject(body, [&](size_t offset) {
    JsonCursor json(body.substr(offset));
    const std::string key = json.TakeKey();
    for (const auto& [name, member] : members) {
      if (key == name && !member->has_value()) *member = json;
    }
  }));
  if (!signature) return request;
  if (signature->type() != JsonCursor::Type::kString)
    return InvalidArgument("'signature_name' key must be a string value.");
  request.signature = signature->TakeString();
  return request;
}

}  // namespace partita
