// The commands of `partita`. Each prints its result to standard output.

#ifndef PARTITA_CLIENT_CLI_COMMANDS_H_
#define PARTITA_CLIENT_CLI_COMMANDS_H_

#include <string>
#include <vector>

#include "client/native/connection.h"

namespace partita::cli {

// Where a command acts.
struct Scope {
  Connection connection;
  // Empty for the default.
  std::string container;
  // Whether it is a container of TensorFlow sessions.
  bool of_sessions = false;
};

absl::Status Register(const Scope& scope, const std::string& path, bool replace);
absl::Status ListFunctions(const Scope& scope);
absl::Status DescribeFunction(const Scope& scope, const std::string& name);
absl::Status DeleteFunctions(const Scope& scope, const std::vector<std::string>& names);
// Each argument is VALUE or NAME=VALUE. A variable's value is its name.
absl::Status Run(const Scope& scope, const std::string& function,
                 const std::vector<std::string>& arguments, const std::string& request_id);

struct NewVariable {
  std::string name;
  std::string value;
  // Empty: the value decides.
  std::string dtype;
  // If given, the value is one element that fills this shape.
  std::vector<int64_t> shape;
  bool if_absent = false;
};

absl::Status CreateVariable(const Scope& scope, const NewVariable& variable);
absl::Status ListVariables(const Scope& scope);
absl::Status ReadVariable(const Scope& scope, const std::string& name);
absl::Status AssignVariable(const Scope& scope, const std::string& name, const std::string& value,
                            bool reshape);
absl::Status DeleteVariable(const Scope& scope, const std::string& name);

absl::Status ListContainers(const Scope& scope);
absl::Status SetDurability(const Scope& scope, const std::string& mode);
absl::Status Export(const Scope& scope, const std::string& prefix);
absl::Status Import(const Scope& scope, const std::string& prefix, bool replace);
absl::Status BackUp(const Scope& scope, const std::string& folder);

absl::Status ListDevices(const Scope& scope);
// These two need no daemon.
absl::Status ListOps(bool as_markdown);
// With `fetches`, checks only what those nodes need.
absl::Status Check(const std::string& path, const std::vector<std::string>& fetches);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_COMMANDS_H_
