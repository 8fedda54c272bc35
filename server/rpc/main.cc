// partitad: the daemon.

#include <cstdlib>
#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "kernels/tensor/errors.h"
#include "server/rpc/daemon.h"
#include "server/rpc/log.h"

ABSL_FLAG(std::string, log_format, "text", "text, or json for one object on each line.");

namespace partita {
namespace {

absl::Status Main(const std::vector<char*>& arguments) {
  const std::string format = absl::GetFlag(FLAGS_log_format);
  StartLogging(format == "json" ? LogFormat::kJson : LogFormat::kText);
  if (format != "json" && format != "text")
    return InvalidArgument("--log_format is '", format, "', but must be text or json");
  if (arguments.size() > 1)
    return InvalidArgument("'", arguments[1], "' is not a flag; see --help");
  return Serve(arguments[0]);
}

}  // namespace
}  // namespace partita

int main(int argc, char** argv) {
  absl::FlagsUsageConfig usage;
  usage.contains_help_flags = [](std::string_view file) {
    return file.ends_with("rpc/main.cc") || file.ends_with("rpc/daemon.cc") ||
           file.ends_with("_flags.cc");
  };
  usage.version_string = [] { return "partitad " PARTITA_VERSION "\n"; };
  absl::SetFlagsUsageConfig(usage);
  absl::SetProgramUsageMessage("runs TensorFlow functions for gRPC clients.");
  const absl::Status status = partita::Main(absl::ParseCommandLine(argc, argv));
  if (!status.ok()) partita::LogError(status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
