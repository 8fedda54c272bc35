// The commands of `partita`. Each prints its result to standard output.

#ifndef PARTITA_CLIENT_CLI_COMMANDS_H_
#define PARTITA_CLIENT_CLI_COMMANDS_H_

#include <string>
#include <vector>

#include "client/cli/connection.h"

namespace partita::cli {

// Where a command acts.
struct Scope {
  Connection connection;
  std::string container;
};

absl::Status Register(const Scope& scope, const std::string& path, bool replace);
absl::Status ListFunctions(const Scope& scope);
absl::Status DescribeFunction(const Scope& scope, const std::string& name);
absl::Status DeleteFunctions(const Scope& scope, const std::vector<std::string>& names);
// Each argument is VALUE or NAME=VALUE. A variable's value is its name.
absl::Status Run(const Scope& scope, const std::string& function,
                 const std::vector<std::string>& arguments);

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

absl::Status ListDevices(const Scope& scope);
// Needs no daemon.
absl::Status ListOps(const Scope& scope);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_COMMANDS_H_
