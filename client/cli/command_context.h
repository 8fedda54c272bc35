#ifndef PARTITA_CLIENT_CLI_COMMAND_CONTEXT_H_
#define PARTITA_CLIENT_CLI_COMMAND_CONTEXT_H_

#include <optional>
#include <string>
#include <string_view>

#include "client/cli/output.h"
#include "client/cli/progress.h"
#include "client/cli/tensor_input.h"
#include "client/native/connection.h"
#include "tensor/errors.h"

namespace partita::cli {

// What every command needs: the connection to the daemon, the container to act in, and the options
// for input and output.
struct CommandContext {
  template <typename Response>
  absl::StatusOr<Response> Call(std::string_view method,
                                const google::protobuf::Message& request) const {
    RETURN_IF_ERROR(CheckSendable(request));
    std::optional<Progress> progress;
    if (ShowsProgress()) progress.emplace(request.ByteSizeLong(), wants_progress.has_value());
    return connection.Call<Response>(method, request);
  }

  // Like Call, and also adds the daemon's reply to the JSON output.
  template <typename Response>
  absl::StatusOr<Response> CallAndReport(std::string_view method,
                                         const google::protobuf::Message& request) const {
    ASSIGN_OR_RETURN(Response response, Call<Response>(method, request));
    RETURN_IF_ERROR(output.AddReply(response));
    return response;
  }

  absl::StatusOr<v1::DescribeFunctionResponse> Describe(const std::string& function,
                                                        v1::View view = v1::VIEW_NONE,
                                                        bool with_definition = false) const;
  // Checks, before a call is made, that its output can go to `path`, which may be standard output.
  absl::Status CheckDestination(const std::string& path) const;

  bool ShowsProgress() const;
  static absl::Status CheckSendable(const google::protobuf::Message& request);

  Connection connection;
  // Empty for the default container.
  std::string container;
  // Whether it is a container of TensorFlow sessions.
  bool of_sessions = false;
  // If it is unset, progress is shown only on a terminal.
  std::optional<bool> wants_progress;
  InputOptions input;
  Output& output;
};

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_COMMAND_CONTEXT_H_
