// One function for each command of `partita`. main.cc parses the flags and calls them.

#ifndef PARTITA_CLIENT_CLI_COMMANDS_H_
#define PARTITA_CLIENT_CLI_COMMANDS_H_

#include <string>
#include <vector>

#include "client/cli/command_context.h"

namespace partita::cli {

absl::Status Register(const CommandContext& context, const std::string& path, bool replace);
absl::Status ListFunctions(const CommandContext& context);
absl::Status DescribeFunction(const CommandContext& context, const std::string& name);
absl::Status DeleteFunctions(const CommandContext& context, const std::vector<std::string>& names);
// For these two, an empty path means standard output.
absl::Status WriteDefinition(const CommandContext& context, const std::string& name,
                             const std::string& path);
absl::Status DrawGraph(const CommandContext& context, const std::string& name, bool of_plan,
                       const std::string& path);

struct Derivative {
  std::string function;
  // The daemon chooses defaults for those of the next three that are empty.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string prefix;
  bool replace = false;
};

absl::Status Differentiate(const CommandContext& context, const Derivative& derivative);

struct Invocation {
  std::string function;
  // Each is VALUE or NAME=VALUE. A variable's value is its name.
  std::vector<std::string> arguments;
  std::string request_id;
};

struct ResultFiles {
  // Each is NAME=FILE, or FILE for a function's only result.
  std::vector<std::string> files;
  // If it is set, results that `files` does not name are written to this folder.
  std::string folder;
};

absl::Status Run(const CommandContext& context, const Invocation& invocation,
                 const ResultFiles& destinations);
absl::Status Trace(const CommandContext& context, const Invocation& invocation,
                   const std::string& path);

struct NewVariable {
  std::string name;
  std::string value;
  // If it is empty, the dtype is inferred from the value.
  std::string dtype;
  // If it is set, the value must have as many elements as this shape, or one element to fill it
  // with.
  std::vector<int64_t> shape;
  bool if_absent = false;
};

absl::Status CreateVariable(const CommandContext& context, const NewVariable& variable);
absl::Status ListVariables(const CommandContext& context);
// Writes a .npy file if `path` is set, and otherwise prints the value.
absl::Status ReadVariable(const CommandContext& context, const std::string& name,
                          const std::string& path);
absl::Status AssignVariable(const CommandContext& context, const std::string& name,
                            const std::string& value, bool reshape);
absl::Status DeleteVariable(const CommandContext& context, const std::string& name);

absl::Status ListContainers(const CommandContext& context);
absl::Status SetDurability(const CommandContext& context, const std::string& mode);
absl::Status SetMaxStaleness(const CommandContext& context, const std::string& bound);
absl::Status Export(const CommandContext& context, const std::string& prefix);
absl::Status Import(const CommandContext& context, const std::string& prefix, bool replace);
absl::Status BackUp(const CommandContext& context, const std::string& folder);

absl::Status ListDevices(const CommandContext& context);
absl::Status CheckHealth(const CommandContext& context, bool is_alive_enough);

struct NewModel {
  std::string name;
  std::string base_path;
  // If it is empty, the latest version is served.
  std::vector<int64_t> versions;
  bool is_durable = false;
};

absl::Status AddModel(const CommandContext& context, const NewModel& model);
// Each label is NAME=VERSION.
absl::Status SetModelVersions(const CommandContext& context, const std::string& name,
                              const std::vector<int64_t>& versions,
                              const std::vector<std::string>& labels);
absl::Status RemoveModel(const CommandContext& context, const std::string& name, bool forget);
absl::Status ListModels(const CommandContext& context);
// These two need no daemon.
absl::Status ListOps(Output& output, bool as_markdown);
// With `fetches`, checks only what those nodes need. The flags are for the daemon's loader.
absl::Status Check(Output& output, const std::string& path, const std::vector<std::string>& fetches,
                   const std::vector<std::string>& daemon_flags);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_COMMANDS_H_
