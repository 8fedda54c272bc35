// partitad: the daemon.

#include <cstdlib>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/match.h"
#include "server/daemon/command_line.h"
#include "server/daemon/daemon.h"
#include "server/daemon/log_output.h"
#include "server/daemon/model_check.h"
#include "server/log/log.h"
#include "tensor/errors.h"

ABSL_FLAG(std::string, log_format, "text", "text, or json for one object on each line.");
ABSL_FLAG(
    std::string, check_model, "",
    "Only load this version or base path, and print as JSON how that went, for `partita check`.");

namespace partita {
namespace {

// Scripts look for TensorFlow Serving's two lines. They give the release that the tests compare
// with.
constexpr char kModelServerVersion[] =
    "TensorFlow ModelServer: 2.19.1+partita." PARTITA_VERSION "\nTensorFlow Library: 2.19.1\n";

void DescribeProgram(bool is_model_server) {
  absl::FlagsUsageConfig usage;
  usage.contains_help_flags = [](std::string_view file) {
    return absl::StrContains(file, "server/daemon/");
  };
  usage.version_string = [is_model_server] {
    return absl::StrCat(is_model_server ? kModelServerVersion : "",
                        "partitad " PARTITA_VERSION "\n");
  };
  absl::SetFlagsUsageConfig(usage);
  absl::SetProgramUsageMessage("runs TensorFlow functions for gRPC clients.");
}

absl::Status Main(CommandLine line) {
  const std::string& program = line.arguments[0];
  DescribeProgram(IsModelServer(program));
  std::vector<char*> arguments;
  arguments.reserve(line.arguments.size());
  for (std::string& argument : line.arguments) arguments.push_back(argument.data());
  const std::vector<char*> others =
      absl::ParseCommandLine(static_cast<int>(arguments.size()), arguments.data());
  const std::string format = absl::GetFlag(FLAGS_log_format);
  StartLogging(format == "json" ? LogFormat::kJson : LogFormat::kText);
  if (format != "json" && format != "text")
    return InvalidArgument("--log_format is '", format, "', but must be text or json");
  if (others.size() > 1) return InvalidArgument("'", others[1], "' is not a flag; see --help");
  RETURN_IF_ERROR(line.status);
  for (const std::string& warning : line.warnings) LogWarning(warning);
  if (const std::string path = absl::GetFlag(FLAGS_check_model); !path.empty())
    return CheckModel(path);
  return Serve(program);
}

}  // namespace
}  // namespace partita

int main(int argc, char** argv) {
  const absl::Status status = partita::Main(partita::AdaptCommandLine({argv, argv + argc}));
  if (!status.ok()) partita::LogError(status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
