#ifndef PARTITA_CLIENT_CLI_JSON_H_
#define PARTITA_CLIENT_CLI_JSON_H_

#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace partita::cli {

// Whether to write fields that are zero or empty.
enum class EmptyFields : bool { kOmit, kWrite };

// Each item must already be JSON.
std::string JsonArray(std::span<const std::string> items);

// Builds a JSON object whose members stay in the order in which they were added.
class JsonObject {
 public:
  JsonObject& Add(std::string_view key, std::string_view json);
  JsonObject& AddText(std::string_view key, std::string_view text);
  // Adds each field of the message, in protobuf's JSON mapping.
  absl::Status AddFields(const google::protobuf::Message& message, EmptyFields empty_fields);

  std::string ToString() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_JSON_H_
