// What the command tells its user: lines of text or, with --json, one object.

#ifndef PARTITA_CLIENT_CLI_OUTPUT_H_
#define PARTITA_CLIENT_CLI_OUTPUT_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/cli/json.h"

namespace partita::cli {

enum ExitCode : uint8_t {
  kSuccess = 0,
  kRefused = 1,
  kBadUsage = 2,
  kUnavailable = 3,
  kTimedOut = 4,
  kNotWritten = 5,
};

// The same failure, for which the command exits with `code`.
absl::Status WithExitCode(absl::Status status, ExitCode code);

// The text with control characters and stray bytes as \xNN: names come from other callers,
// and must not drive the terminal.
std::string Printable(std::string_view text);

// To standard error.
void Warn(std::string_view text);

// Commands give it both forms of what they have to say, and it writes the one that was asked for.
class Output {
 public:
  explicit Output(bool is_json) : is_json_(is_json) {}

  bool is_json() const { return is_json_; }

  void Line(std::string_view text) const;
  JsonObject& json() { return json_; }
  absl::Status AddReply(const google::protobuf::Message& reply,
                        EmptyFields empty_fields = EmptyFields::kWrite);

  ExitCode Finish(const absl::Status& status);

 private:
  bool is_json_;
  JsonObject json_;
};

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_OUTPUT_H_
