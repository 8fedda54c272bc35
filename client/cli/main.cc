// partita: the command line. This file declares its commands and flags.

#include <algorithm>
#include <functional>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/log/globals.h"
#include "absl/strings/str_replace.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "openssl/crypto.h"

namespace partita::cli {
namespace {

constexpr const char* kValueHelp = "A literal, or @FILE: JSON, .npy or CSV";
constexpr const char* kArgumentsHelp =
    "A VALUE is a literal, @FILE (JSON, .npy or CSV; @- is standard input), or the name\n"
    "of a variable. An argument that has a default variable may be left out.\n\n";

absl::Status BadUsage(std::string_view cause) {
  return WithExitCode(InvalidArgument(cause, "; run with --help for more"), kBadUsage);
}

class CommandLine {
 public:
  CommandLine()
      : app_("Manages and calls the functions and variables of a Partita daemon.", "partita") {
    app_.set_version_flag("--version", "partita " PARTITA_VERSION);
    app_.require_subcommand(0, 1);
    app_.get_formatter()->enable_footer_formatting(false);
    app_.footer(
        "Example:\n"
        "  partita register examples/counter.pbtxt\n"
        "  partita variables create visits 0 --dtype int64\n"
        "  partita run count counter=visits by=1\n\n"
        "Exit codes: 0 success, 1 refused by the daemon or bad input, 2 wrong command line,\n"
        "3 daemon unavailable, 4 timed out, 5 done but the output could not be written.");
    AddCommonOptions(app_);
    app_.get_option("--address")->envname("PARTITA_ADDRESS");
    app_.get_option("--container")->envname("PARTITA_CONTAINER");
    AddCallCommands();
    AddFunctionCommands();
    AddInspectionCommands();
    AddVariableCommands();
    AddContainerCommands();
    AddModelCommands();
    Add(app_, "devices", "List the daemon's devices", "devices --timeout 5", ListDevices);
    Add(app_, "health", "Succeed if the daemon is ready for calls; it needs no token",
        "health --timeout 5",
        [this](const CommandContext& context) { return CheckHealth(context, is_alive_enough_); })
        .add_flag("--live", is_alive_enough_, "Succeed if it answers at all, ready or not");
    AddLocalCommands();
  }

  int Main(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      // Parsing may have stopped before the flag.
      const bool is_json =
          std::ranges::count(std::span(argv, argc), std::string_view("--json")) > 0;
      return Output(is_json).Finish(BadUsage(error.what()));
    }
    Output output(is_json_);
    if (!chosen_) {
      std::cerr << app_.help();
      return output.Finish(BadUsage("no command was given"));
    }
    try {
      return output.Finish(chosen_({.connection = {address_, timeout_seconds_, credentials_},
                                    .container = container_,
                                    .of_sessions = of_sessions_,
                                    .wants_progress = wants_progress_,
                                    .input = input_,
                                    .output = output}));
    } catch (const std::bad_alloc&) {
      return output.Finish(ResourceExhausted("the command ran out of memory"));
    }
  }

 private:
  using Action = std::function<absl::Status(const CommandContext&)>;

  // Adds a command. Of nested commands, the innermost one that is named runs. `examples` has one
  // example on each line.
  CLI::App& Add(CLI::App& parent, const std::string& name, const std::string& description,
                const std::string& examples, Action action) {
    CLI::App& command = *parent.add_subcommand(name, description);
    command.require_subcommand(0, 1);
    command.footer("Example:" + absl::StrReplaceAll('\n' + examples, {{"\n", "\n  partita "}}));
    AddCommonOptions(command);
    command.preparse_callback(
        [this, action = std::move(action)](size_t /*remaining*/) { chosen_ = action; });
    return command;
  }

  // These options may come before or after a command's name.
  void AddCommonOptions(CLI::App& command) {
    command.add_option("-a,--address", address_, "The daemon's HOST:PORT")->capture_default_str();
    command.add_option("-c,--container", container_,
                       "The container to act in, if not the default one");
    command
        .add_option("--timeout", timeout_seconds_, "Seconds to wait for each reply; 0 is no limit")
        ->check(CLI::Range(0.0, 1e8));
    command.add_flag_callback(
        "--json", [this] { is_json_ = true; }, "Print one JSON object, also on failure");
    AddSwitch(command, "progress", wants_progress_,
              "Show the progress of long calls; by default only on a terminal");
    AddCredentialOptions(command);
  }

  // No option takes a token itself, since other users can see a command line.
  void AddCredentialOptions(CLI::App& command) {
    const std::string group = "CREDENTIALS";
    const auto add_file = [&](const std::string& name, std::string& path, const std::string& help) {
      command.add_option(name, path, help)->type_name("FILE")->group(group);
    };
    add_file("--token-file", credentials_.token_file, "Holds the token; or set PARTITA_TOKEN");
    command
        .add_flag_callback(
            "--tls", [this] { credentials_.tls = true; },
            "Use TLS, and trust the system's authorities")
        ->group(group);
    add_file("--tls-ca", credentials_.ca_file, "Use TLS, and trust these authorities");
    add_file("--tls-cert", credentials_.cert_file, "A certificate, for mutual TLS");
    add_file("--tls-key", credentials_.key_file, "Its key");
  }

  // Adds the flags --NAME and --no-NAME.
  static CLI::Option* AddSwitch(CLI::App& command, const std::string& name,
                                std::optional<bool>& value, const std::string& description) {
    return command.add_flag_function(
        "--" + name + ",!--no-" + name, [&value](int64_t count) { value = count > 0; },
        description);
  }

  void AddInputOptions(CLI::App& command) {
    const std::string group = "READING FILES";
    command.add_option("--format", input_.format, "By default, a file's content and name decide")
        ->check(CLI::IsMember({"npy", "csv", "json", "bytes"}))
        ->group(group);
    AddSwitch(command, "header", input_.csv.has_header,
              "Whether a CSV file starts with a row of names")
        ->group(group);
    command
        .add_option("--header-rows", input_.csv.header_rows,
                    "How many rows of a CSV file stand above its values, not counting blank ones")
        ->check(CLI::PositiveNumber)
        ->excludes("--header")
        ->group(group);
    command
        .add_option("--columns", input_.csv.columns,
                    "The columns of a CSV file to take, by name and in this order")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->excludes("--header")
        ->group(group);
    const auto set_delimiter = [this](const std::string& text) {
      input_.csv.delimiter = text == "tab" ? '\t' : text == "space" ? ' ' : text[0];
    };
    command
        .add_option_function<std::string>("--delimiter", set_delimiter,
                                          "Between a CSV file's fields: , ; : | tab or space")
        ->option_text("MARK")
        ->check(CLI::IsMember({",", ";", ":", "|", "tab", "space"}))
        ->group(group);
    const auto set_decimal = [this](const std::string& text) { input_.csv.decimal_mark = text[0]; };
    command
        .add_option_function<std::string>(
            "--decimal", set_decimal,
            "A CSV file's decimal mark, . or , (the other may then group thousands)")
        ->option_text("MARK")
        ->check(CLI::IsMember({".", ","}))
        ->group(group);
  }

  CLI::App& AddCall(const std::string& name, const std::string& description,
                    const std::string& examples, const Action& action) {
    CLI::App& command =
        Add(app_, name, description, examples, [this, name, action](const CommandContext& context) {
          invocation_.arguments = app_.get_subcommand(name)->remaining();
          for (const std::string& word : invocation_.arguments) {
            if (word.starts_with("--"))
              return BadUsage(
                  absl::StrCat("there is no option ", word, " (an argument is NAME=VALUE)"));
          }
          return action(context);
        });
    command.add_option("function", invocation_.function, "Its name")->required();
    command.add_option("--id", invocation_.request_id,
                       "A name for this call: repeating it does not apply it again");
    AddInputOptions(command);
    // Arguments are taken as extras, because CLI11 would split an option's value "[1, 2]" in two.
    command.allow_extras();
    command.usage("partita " + name + " [OPTIONS] function [[NAME=]VALUE ...]");
    command.footer(kArgumentsHelp + command.get_footer());
    return command;
  }

  void AddCallCommands() {
    CLI::App& run = AddCall(
        "run", "Call a function",
        "run predict 'x=[[1.5, 2], [0, -1]]' weights=w\n"
        "run predict @rows.csv --output scores.npy\n"
        "run train @x.npy @y.npy --id batch-17",
        [this](const CommandContext& context) { return Run(context, invocation_, result_files_); });
    run.add_option("-o,--output", result_files_.files,
                   "Write a result to a file, and do not print it")
        ->type_name("[NAME=]FILE.npy")
        ->allow_extra_args(false);
    run.add_option("--output-dir", result_files_.folder,
                   "Write each result to NAME.npy in this folder");

    AddCall("trace", "Call a function, and write a timeline of its ops for Perfetto",
            "trace predict @x.npy --output predict.json",
            [this](const CommandContext& context) {
              return Trace(context, invocation_, timeline_path_);
            })
        .add_option("-o,--output", timeline_path_, "The timeline; - is standard output")
        ->capture_default_str();
  }

  void AddFunctionCommands() {
    CLI::App& add = Add(app_, "register", "Store the functions of a FunctionDefLibrary",
                        "register predict.pb --replace", [this](const CommandContext& context) {
                          return Register(context, path_, replace_);
                        });
    add.add_option("file", path_, "The library, as text or binary; - is standard input")
        ->required();
    add.add_flag("--replace", replace_, "Replace other functions of the same names");

    CLI::App& derive =
        Add(app_, "differentiate", "Register a function's forward, backward and gradient functions",
            "differentiate loss --inputs w,b\nrun loss_gradient @x.npy w b 1",
            [this](const CommandContext& context) { return Differentiate(context, derivative_); });
    derive.add_option("function", derivative_.function, "Its name")->required();
    derive
        .add_option("--inputs", derivative_.inputs,
                    "The inputs to give gradients for; by default all that have one")
        ->delimiter(',')
        ->allow_extra_args(false);
    derive
        .add_option("--outputs", derivative_.outputs,
                    "The outputs to take gradients of; by default all that have one")
        ->delimiter(',')
        ->allow_extra_args(false);
    derive.add_option("--prefix", derivative_.prefix,
                      "What the new names start with; by default the function's");
    derive.add_flag("--replace", derivative_.replace, "Replace other functions of those names");
  }

  void AddInspectionCommands() {
    CLI::App& functions = Add(app_, "functions", "List, describe, fetch or delete functions",
                              "functions\nfunctions describe predict", ListFunctions);
    Add(functions, "list", "List the functions", "functions list --json", ListFunctions);
    Add(functions, "describe",
        "Show a function's signature, stateful ops, calls and specialisations",
        "functions describe predict",
        [this](const CommandContext& context) { return DescribeFunction(context, name_); })
        .add_option("name", name_)
        ->required();
    CLI::App& definition = Add(
        functions, "definition", "Give a function and all that it calls as a FunctionDefLibrary",
        "functions definition predict --output predict.pb",
        [this](const CommandContext& context) { return WriteDefinition(context, name_, path_); });
    definition.add_option("name", name_)->required();
    definition.add_option("-o,--output", path_,
                          "A file to write: binary if it ends in .pb, else text");
    Add(functions, "delete", "Delete functions", "functions delete predict predict_gradient",
        [this](const CommandContext& context) { return DeleteFunctions(context, values_); })
        .add_option("names", values_)
        ->required();

    CLI::App& graph = Add(app_, "graph", "Draw a function or its plan as DOT",
                          "graph predict --plan | dot -Tsvg > predict.svg",
                          [this](const CommandContext& context) {
                            return DrawGraph(context, name_, of_plan_, path_);
                          });
    graph.add_option("function", name_, "Its name")->required();
    graph.add_flag("--plan", of_plan_, "Draw the steps that the daemon compiled it to");
    graph.add_option("-o,--output", path_, "A file to write");
  }

  void AddVariableCommands() {
    CLI::App& variables = Add(app_, "variables", "List, create, read, assign or delete variables",
                              "variables\nvariables read w", ListVariables);
    Add(variables, "list", "List the variables", "variables list --container staging",
        ListVariables);

    CLI::App& create =
        Add(variables, "create", "Create a variable",
            "variables create w 0 --dtype float32 --shape 784,10\n"
            "variables create embedding @embedding.npy",
            [this](const CommandContext& context) { return CreateVariable(context, variable_); });
    create.add_option("name", variable_.name)->required();
    create.add_option("value", variable_.value, kValueHelp)->required();
    create.add_option("--dtype", variable_.dtype, "Such as float32; by default the value decides");
    create
        .add_option("--shape", variable_.shape,
                    "Sizes, such as 3,4, that the values or one value fill")
        ->delimiter(',')
        ->allow_extra_args(false);
    create.add_flag("--if-absent", variable_.if_absent, "Keep the variable if it exists");
    AddInputOptions(create);

    CLI::App& read = Add(
        variables, "read", "Print or save a variable's value", "variables read w --output w.npy",
        [this](const CommandContext& context) { return ReadVariable(context, name_, path_); });
    read.add_option("name", name_)->required();
    read.add_option("-o,--output", path_, "A .npy file to write; - is standard output");

    CLI::App& assign =
        Add(variables, "assign", "Give a variable a new value", "variables assign w @weights.csv",
            [this](const CommandContext& context) {
              return AssignVariable(context, name_, value_, reshape_);
            });
    assign.add_option("name", name_)->required();
    assign.add_option("value", value_, kValueHelp)->required();
    assign.add_flag("--reshape", reshape_, "Allow another shape");
    AddInputOptions(assign);

    Add(variables, "delete", "Delete a variable", "variables delete w",
        [this](const CommandContext& context) { return DeleteVariable(context, name_); })
        .add_option("name", name_)
        ->required();
  }

  void AddContainerCommands() {
    Add(app_, "containers", "List the containers, and how each is stored", "containers --json",
        ListContainers);

    CLI::App& durability =
        Add(app_, "durability", "Set how a container is stored; off erases what is stored of it",
            "durability periodic --container scratch",
            [this](const CommandContext& context) { return SetDurability(context, value_); });
    durability.add_option("mode", value_)
        ->required()
        ->check(CLI::IsMember({"sync", "periodic", "off"}));

    Add(app_, "staleness", "Let every replica answer a container's reads, from a copy",
        "staleness 2s --container prices",
        [this](const CommandContext& context) { return SetMaxStaleness(context, value_); })
        .add_option("bound", value_, "How old a copy may be, or 0 for reads to go to the owner")
        ->required();

    CLI::App& save =
        Add(app_, "export", "Write a container's variables and tables as a TensorFlow checkpoint",
            "export models/today",
            [this](const CommandContext& context) { return Export(context, path_); });
    CLI::App& load =
        Add(app_, "import", "Add the tensors of a TensorFlow checkpoint as variables",
            "import models/today --container copy",
            [this](const CommandContext& context) { return Import(context, path_, replace_); });
    load.add_flag("--replace", replace_, "Replace what has the same name");
    for (CLI::App* command : {&save, &load}) {
      command->add_option("prefix", path_, "The checkpoint, below the daemon's --file_root")
          ->required();
    }
    for (CLI::App* command : {&durability, &save, &load}) {
      command->add_flag("--sessions", of_sessions_, "Act on a container of TensorFlow sessions");
    }

    Add(app_, "backup", "Copy all that is stored into a new data directory",
        "backup backups/monday",
        [this](const CommandContext& context) { return BackUp(context, path_); })
        .add_option("folder", path_, "Below the daemon's --file_root")
        ->required();
  }

  void AddModelCommands() {
    CLI::App& models =
        Add(app_, "models", "List, add, change or remove the SavedModels that are served",
            "models\nmodels add ranker /models/ranker", ListModels);
    Add(models, "list", "List the models and their versions", "models list --json", ListModels);
    CLI::App& add =
        Add(models, "add", "Serve a model until it is removed",
            "models add ranker /models/ranker --versions 3,4",
            [this](const CommandContext& context) { return AddModel(context, model_); });
    add.add_option("name", model_.name)->required();
    add.add_option("base_path", model_.base_path,
                   "On the daemon's machine: the folder that holds its versions")
        ->required();
    add.add_option("--versions", model_.versions, "The versions to serve; by default the latest")
        ->delimiter(',')
        ->allow_extra_args(false);
    add.add_flag("--durable", model_.is_durable, "Keep what its signatures write, across restarts");
    CLI::App& set =
        Add(models, "set", "Change which versions of a model are served, with no call failing",
            "models set ranker --versions 3\nmodels set ranker --versions 3,4 --label stable=3",
            [this](const CommandContext& context) {
              return SetModelVersions(context, name_, model_.versions, values_);
            });
    set.add_option("name", name_)->required();
    set.add_option("--versions", model_.versions,
                   "The versions to serve. With no option, as configured or else the latest")
        ->delimiter(',')
        ->allow_extra_args(false);
    set.add_option("--label", values_, "NAME=VERSION: a label to add or move")
        ->allow_extra_args(false);
    CLI::App& remove =
        Add(models, "remove", "Stop serving a model", "models remove ranker",
            [this](const CommandContext& context) { return RemoveModel(context, name_, forget_); });
    remove.add_option("name", name_)->required();
    remove.add_flag("--forget", forget_, "Also erase what its durable versions have stored");
  }

  void AddLocalCommands() {
    Add(app_, "ops", "List the ops that this version runs", "ops | grep MatMul",
        [this](const CommandContext& context) { return ListOps(context.output, as_markdown_); })
        .add_flag("--markdown", as_markdown_, "As a page of the manual");

    CLI::App& check = Add(app_, "check", "Say whether a model will run, with no daemon",
                          "check /models/ranker -- --enable_model_warmup=false\n"
                          "check frozen.pb --fetch logits",
                          [this](const CommandContext& context) {
                            return Check(context.output, path_, values_, daemon_flags_);
                          });
    check.add_option("model", path_, "A SavedModel's folder, or the file of a graph or a library")
        ->required();
    check.add_option("--fetch", values_, "Check only what these nodes need")
        ->delimiter(',')
        ->allow_extra_args(false);
    const auto pass_on = [&](const std::string& flag, const std::string& help) {
      const auto add = [this, flag](const std::string& value) {
        daemon_flags_.push_back(flag + "=" + value);
      };
      check.add_option_function<std::string>(flag, add, help);
    };
    pass_on("--saved_model_tags", "The tags of the graph to load, if not serve");
    pass_on("--file_root", "The folder that its file ops may use, beyond its own");
    check
        .add_option_function<std::vector<std::string>>(
            "flags",
            [this](const std::vector<std::string>& flags) {
              daemon_flags_.insert(daemon_flags_.end(), flags.begin(), flags.end());
            },
            "After --, more flags of the daemon, as --NAME=VALUE")
        ->check([](const std::string& flag) {
          return flag.starts_with("--") ? "" : "'" + flag + "' is not a flag";
        });
  }

  CLI::App app_;
  Action chosen_;
  std::string address_ = "127.0.0.1:8500";
  Credentials credentials_;
  std::string container_;
  bool of_sessions_ = false;
  bool is_json_ = false;
  bool is_alive_enough_ = false;
  std::optional<bool> wants_progress_;
  InputOptions input_;
  double timeout_seconds_ = 0;
  std::string name_;
  std::string path_;
  std::string value_;
  std::vector<std::string> values_;
  std::vector<std::string> daemon_flags_;
  Invocation invocation_;
  ResultFiles result_files_;
  std::string timeline_path_ = "trace.json";
  Derivative derivative_;
  NewVariable variable_;
  NewModel model_;
  bool forget_ = false;
  bool of_plan_ = false;
  bool replace_ = false;
  bool reshape_ = false;
  bool as_markdown_ = false;
};

}  // namespace
}  // namespace partita::cli

int main(int argc, char** argv) {
  // Protobuf logs about input that it cannot parse, which the command reports itself.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  // gRPC's threads may still be ending at exit, and need OpenSSL to free their state.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  return partita::cli::CommandLine().Main(argc, argv);
}
