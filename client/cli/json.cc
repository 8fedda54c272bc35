#include "client/cli/json.h"

#include "absl/strings/str_join.h"
#include "formats/io/escape.h"
#include "google/protobuf/json/json.h"
#include "tensor/errors.h"

namespace partita::cli {

std::string JsonArray(std::span<const std::string> items) {
  return absl::StrCat("[", absl::StrJoin(items, ","), "]");
}

JsonObject& JsonObject::Add(std::string_view key, std::string_view json) {
  absl::StrAppend(&members_, members_.empty() ? "" : ",", JsonString(key), ":", json);
  return *this;
}

JsonObject& JsonObject::AddText(std::string_view key, std::string_view text) {
  return Add(key, JsonString(text));
}

absl::Status JsonObject::AddFields(const google::protobuf::Message& message,
                                   EmptyFields empty_fields) {
  google::protobuf::json::PrintOptions options;
  options.always_print_fields_with_no_presence = empty_fields == EmptyFields::kWrite;
  options.preserve_proto_field_names = true;
  options.unquote_int64_if_possible = true;
  std::string object;
  RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(message, &object, options));
  const std::string_view members = std::string_view(object).substr(1, object.size() - 2);
  absl::StrAppend(&members_, members_.empty() || members.empty() ? "" : ",", members);
  return absl::OkStatus();
}

}  // namespace partita::cli
