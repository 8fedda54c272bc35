// Code that the commands `run` and `trace` share.

#ifndef PARTITA_CLIENT_CLI_CALL_H_
#define PARTITA_CLIENT_CLI_CALL_H_

#include "client/cli/commands.h"

namespace partita::cli {

// Reads each argument as the dtype that the function wants.
absl::StatusOr<v1::RunRequest> MakeRunRequest(const CommandContext& context,
                                              const Invocation& invocation,
                                              const v1::Function& function);

// Prints the result or, with --json, converts it to the form in which it will be printed.
absl::Status ShowResult(v1::Value& result, const Output& output);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_CALL_H_
