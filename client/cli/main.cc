// partita: the command line. This file declares its commands and flags.

#include <functional>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/log/globals.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"

namespace partita::cli {
namespace {

enum ExitCode : uint8_t { kSuccess = 0, kRefused = 1, kBadUsage = 2, kUnavailable = 3 };

class CommandLine {
 public:
  CommandLine()
      : app_("Manages and calls the functions and variables of a Partita daemon.", "partita") {
    app_.set_version_flag("--version", "partita " PARTITA_VERSION);
    app_.require_subcommand(0, 1);
    AddCommonOptions(app_);
    app_.get_option("--address")->envname("PARTITA_ADDRESS");
    app_.get_option("--container")->envname("PARTITA_CONTAINER");
    AddFunctionCommands();
    AddVariableCommands();
    AddContainerCommands();
    Add(app_, "devices", "List the daemon's devices", ListDevices);
    AddLocalCommands();
  }

  int Main(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? kSuccess : kBadUsage;
    }
    if (!chosen_) {
      std::cerr << app_.help();
      return kBadUsage;
    }
    const absl::Status status = chosen_({.connection = {address_, timeout_seconds_},
                                         .container = container_,
                                         .of_sessions = of_sessions_});
    if (status.ok()) return kSuccess;
    PrintError(status.message());
    return absl::IsUnavailable(status) ? kUnavailable : kRefused;
  }

 private:
  using Action = std::function<absl::Status(const Scope&)>;

  // The innermost command that is named is the one that runs.
  CLI::App& Add(CLI::App& parent, const std::string& name, const std::string& description,
                Action action) {
    CLI::App& command = *parent.add_subcommand(name, description);
    command.require_subcommand(0, 1);
    AddCommonOptions(command);
    command.preparse_callback(
        [this, action = std::move(action)](size_t /*remaining*/) { chosen_ = action; });
    return command;
  }

  // These may stand before or after a command's name.
  void AddCommonOptions(CLI::App& command) {
    command.add_option("-a,--address", address_, "The daemon's HOST:PORT")->capture_default_str();
    command.add_option("-c,--container", container_,
                       "The container to act in, if not the default one");
    command
        .add_option("--timeout", timeout_seconds_, "Seconds to wait for each reply; 0 is no limit")
        ->check(CLI::Range(0.0, 1e8));
  }

  void AddFunctionCommands() {
    CLI::App& add = Add(app_, "register", "Store the functions of a FunctionDefLibrary",
                        [this](const Scope& scope) { return Register(scope, path_, replace_); });
    add.add_option("file", path_, "The library, as text or binary; - is standard input")
        ->required();
    add.add_flag("--replace", replace_, "Replace other functions of the same names");

    CLI::App& run = Add(app_, "run", "Call a function", [this](const Scope& scope) {
      return Run(scope, name_, app_.get_subcommand("run")->remaining(), request_id_);
    });
    run.add_option("function", name_, "Its name")->required();
    run.add_option("--id", request_id_,
                   "A name for this call: repeating it does not apply it again");
    // As an option's values, CLI11 would split "[1, 2]" in two.
    run.allow_extras();
    run.usage("partita run [OPTIONS] function [[NAME=]VALUE ...]");
    run.footer(
        "A VALUE is a literal, @FILE that holds one, or the name of a variable.\n\n"
        "Example: partita run predict 'x=[[1.5, 2], [0, -1]]' weights=w");

    CLI::App& functions = Add(app_, "functions", "List the functions", ListFunctions);
    Add(functions, "list", "List the functions", ListFunctions);
    Add(functions, "describe", "Show a function's signature, and whether it can run",
        [this](const Scope& scope) { return DescribeFunction(scope, name_); })
        .add_option("name", name_)
        ->required();
    Add(functions, "delete", "Delete functions",
        [this](const Scope& scope) { return DeleteFunctions(scope, values_); })
        .add_option("names", values_)
        ->required();
  }

  void AddVariableCommands() {
    CLI::App& variables = Add(app_, "variables", "List the variables", ListVariables);
    Add(variables, "list", "List the variables", ListVariables);

    CLI::App& create = Add(variables, "create", "Create a variable",
                           [this](const Scope& scope) { return CreateVariable(scope, variable_); });
    create.add_option("name", variable_.name)->required();
    create.add_option("value", variable_.value, "A literal or @FILE")->required();
    create.add_option("--dtype", variable_.dtype, "Such as float32; by default the value decides");
    create.add_option("--shape", variable_.shape, "Sizes, such as 3,4, that one value fills")
        ->delimiter(',')
        ->allow_extra_args(false);
    create.add_flag("--if-absent", variable_.if_absent, "Keep the variable if it exists");
    create.footer("Example:\n  partita variables create w 0 --dtype float32 --shape 784,10");

    Add(variables, "read", "Print a variable's value",
        [this](const Scope& scope) { return ReadVariable(scope, name_); })
        .add_option("name", name_)
        ->required();

    CLI::App& assign =
        Add(variables, "assign", "Give a variable a new value",
            [this](const Scope& scope) { return AssignVariable(scope, name_, value_, reshape_); });
    assign.add_option("name", name_)->required();
    assign.add_option("value", value_, "A literal or @FILE")->required();
    assign.add_flag("--reshape", reshape_, "Allow another shape");

    Add(variables, "delete", "Delete a variable",
        [this](const Scope& scope) { return DeleteVariable(scope, name_); })
        .add_option("name", name_)
        ->required();
  }

  void AddContainerCommands() {
    Add(app_, "containers", "List the containers, and how each is stored", ListContainers);

    CLI::App& durability =
        Add(app_, "durability", "Set how a container is stored; off erases what is stored of it",
            [this](const Scope& scope) { return SetDurability(scope, value_); });
    durability.add_option("mode", value_)
        ->required()
        ->check(CLI::IsMember({"sync", "periodic", "off"}));

    CLI::App& save =
        Add(app_, "export", "Write a container's variables and tables as a TensorFlow checkpoint",
            [this](const Scope& scope) { return Export(scope, path_); });
    CLI::App& load = Add(app_, "import", "Add the tensors of a TensorFlow checkpoint as variables",
                         [this](const Scope& scope) { return Import(scope, path_, replace_); });
    load.add_flag("--replace", replace_, "Replace what has the same name");
    for (CLI::App* command : {&save, &load}) {
      command->add_option("prefix", path_, "The checkpoint, below the daemon's --file_root")
          ->required();
    }
    for (CLI::App* command : {&durability, &save, &load}) {
      command->add_flag("--sessions", of_sessions_, "Act on a container of TensorFlow sessions");
    }

    Add(app_, "backup", "Copy all that is stored into a new data directory",
        [this](const Scope& scope) { return BackUp(scope, path_); })
        .add_option("folder", path_, "Below the daemon's --file_root")
        ->required();
  }

  void AddLocalCommands() {
    Add(app_, "ops", "List the ops that this version runs", [this](const Scope& /*scope*/) {
      return ListOps(as_markdown_);
    }).add_flag("--markdown", as_markdown_, "As a page of the manual");

    CLI::App& check = Add(app_, "check", "Say whether a model will run, with no daemon",
                          [this](const Scope& /*scope*/) { return Check(path_, values_); });
    check.add_option("model", path_, "A SavedModel's folder, or the file of a graph or a library")
        ->required();
    check.add_option("--fetch", values_, "Check only what these nodes need")
        ->delimiter(',')
        ->allow_extra_args(false);
    check.footer("Example:\n  partita check frozen.pb --fetch logits");
  }

  CLI::App app_;
  Action chosen_;
  std::string address_ = "127.0.0.1:8500";
  std::string container_;
  bool of_sessions_ = false;
  std::string request_id_;
  double timeout_seconds_ = 0;
  std::string name_;
  std::string path_;
  std::string value_;
  std::vector<std::string> values_;
  NewVariable variable_;
  bool replace_ = false;
  bool reshape_ = false;
  bool as_markdown_ = false;
};

}  // namespace
}  // namespace partita::cli

int main(int argc, char** argv) {
  // Protobuf logs about input that it cannot parse, which the command reports itself.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  return partita::cli::CommandLine().Main(argc, argv);
}
