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

// Attaches to an error the code with which the command should exit.
absl::Status WithExitCode(absl::Status status, ExitCode code);

// Escapes control characters and invalid UTF-8 as \xNN. Names come from other callers of the
// daemon, and must not be able to send escape sequences to the terminal.
std::string Printable(std::string_view text);

// Prints a line to standard error.
void Warn(std::string_view text);

// A command's output. The command supplies both the text and the JSON form, and this class prints
// the one that the user asked for.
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
