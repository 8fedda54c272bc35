// `partita check`. A SavedModel is checked by the daemon's own loader. Graphs and function
// libraries have no loader, so they are only imported and linked.

#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/daemon_program.h"
#include "client/cli/files.h"
#include "formats/io/escape.h"
#include "formats/io/text.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "graph/link/model_file.h"

namespace partita::cli {
namespace {

namespace fs = std::filesystem;

// A folder is a SavedModel, or holds numbered versions of one, of which the latest counts.
absl::StatusOr<fs::path> FindModelFile(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return path;
  fs::path folder = path;
  int64_t latest = -1;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, ignored)) {
    int64_t version = 0;
    if (absl::SimpleAtoi(entry.path().filename().string(), &version) && version > latest) {
      latest = version;
      folder = entry.path();
    }
  }
  for (const fs::path& place : {path, folder}) {
    for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
      if (fs::exists(place / name, ignored)) return place / name;
    }
  }
  return NotFound("there is no saved_model.pb in '", folder.string(), "'");
}

absl::StatusOr<std::vector<Model>> ReadModels(const std::string& path) {
  ASSIGN_OR_RETURN(const fs::path file, FindModelFile(path));
  ASSIGN_OR_RETURN(std::string bytes, ReadInput(file.string()));
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\x89HDF")) {
    return InvalidArgument("'", path,
                           "' is an archive or a Keras file, which holds no graph; "
                           "Keras writes a SavedModel with model.export(folder)");
  }
  const std::string content = DecodeIfHasBom(std::move(bytes));
  absl::StatusOr<std::vector<Model>> models = ImportModels(
      content, IsText(content) ? Encoding::kText : Encoding::kBinary, HostAllocator::Default());
  RETURN_IF_ERROR(WithContext(models.status(), file.string()));
  return models;
}

class Report {
 public:
  explicit Report(Output& output) : output_(output) {}

  // An empty `problem` means that the part can run.
  void Add(std::string_view tags, std::string_view part, std::string_view problem) {
    output_.Line(absl::StrCat(part, ": ", problem.empty() ? "ok" : problem));
    JsonObject entry;
    entry.AddText("part", part).AddText("tags", tags);
    parts_.push_back(entry.AddText("problem", problem).ToString());
    failures_ += problem.empty() ? 0 : 1;
  }

  size_t parts() const { return parts_.size(); }
  int failures() const { return failures_; }

  // Prints `line` only if the verdict is OK.
  absl::Status Finish(const absl::Status& verdict, std::string_view line) const {
    output_.json().Add("will_run", verdict.ok() ? "true" : "false").Add("parts", JsonArray(parts_));
    if (!verdict.ok()) return WithExitCode(verdict, kRefused);
    output_.Line(line);
    return absl::OkStatus();
  }

 private:
  Output& output_;
  std::vector<std::string> parts_;
  int failures_ = 0;
};

// Has partitad load the model. server/daemon/model_check.h describes its reply.
absl::Status Load(Output& output, const fs::path& path, const std::vector<std::string>& flags) {
  // A daemon that is running may hold the GPUs' memory.
  std::vector<std::string> arguments = {"--gpu=off"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  arguments.push_back("--check_model=" + path.string());
  ASSIGN_OR_RETURN(const std::string json, RunDaemonProgram(std::move(arguments)));
  google::protobuf::Struct reply;
  const bool is_parsed = google::protobuf::json::JsonStringToMessage(json, &reply).ok();
  auto& fields = *reply.mutable_fields();
  if (!is_parsed || !fields.contains("code")) return DataLoss("partitad gave no report");
  const auto text = [&](const char* key) { return fields[key].string_value(); };
  for (const char* key : {"version", "fallback"}) {
    if (!text(key).empty()) output.json().Add(key, JsonString(text(key)));
  }
  const std::string tags = text("tags");
  Report report(output);
  report.Add(tags, "loading", text("refusal"));
  const auto& signatures = fields["signatures"].struct_value().fields();
  for (const auto& [name, problem] : std::map(signatures.begin(), signatures.end()))
    report.Add(tags, absl::StrCat("signature '", name, "'"), problem.string_value());

  std::string refusal = text("version").empty() ? "the model" : "version " + text("version");
  refusal += " will not run";
  if (!text("fallback").empty())
    absl::StrAppend(&refusal, "; the daemon would serve version ", text("fallback"), " instead");
  return report.Finish(
      {static_cast<absl::StatusCode>(static_cast<int>(fields["code"].number_value())), refusal},
      report.failures() == 0 ? "The model will run."
                             : absl::StrCat("The model will run, but for ", report.failures(),
                                            " of its ", report.parts() - 1, " signatures."));
}

std::vector<EntryPoint> ChooseEntryPoints(const Model& model,
                                          const std::vector<std::string>& fetches) {
  if (!fetches.empty()) return {{.description = "the fetches", .subgraph = {.targets = fetches}}};
  if (!model.entry_points.empty() || model.graph.size() == 0) return model.entry_points;
  EntryPoint whole{.description = "the whole graph"};
  for (int node = 0; node < model.graph.size(); ++node)
    whole.subgraph.targets.push_back(model.graph.node(node).name());
  return {whole};
}

absl::Status Link(Output& output, const std::string& path,
                  const std::vector<std::string>& fetches) {
  ASSIGN_OR_RETURN(const std::vector<Model> models, ReadModels(path));
  Allocator& allocator = HostAllocator::Default();
  Report report(output);
  for (const Model& model : models) {
    const std::string tags = absl::StrJoin(model.tags, ",");
    if (models.size() > 1) output.Line("tags " + tags);
    const std::vector<EntryPoint> entries = ChooseEntryPoints(model, fetches);
    for (const EntryPoint& entry : entries) {
      report.Add(
          tags, entry.description,
          LinkSubgraph(model.graph, entry.subgraph, entry.feed_types, model.functions, allocator)
              .status()
              .message());
    }
    if (!entries.empty()) continue;
    for (const auto& [name, function] : model.functions) {
      // A function with attributes is checked through its callers, which supply their values.
      if (!function->signature.attrs.empty()) continue;
      report.Add(tags, absl::StrCat("function '", name, "'"),
                 LinkFunction(*function, model.functions, allocator).status().message());
    }
  }
  const auto needs_loading = [](const Model& model) {
    return !model.signatures.empty() || !model.loading.restore_op.empty();
  };
  return report.Finish(
      report.failures() == 0 ? absl::OkStatus()
                             : Unimplemented("the model will not run: ", report.failures(), " of ",
                                             report.parts(), " parts failed"),
      std::ranges::any_of(models, needs_loading) ? "These ops will run. No weights were loaded."
                                                 : "The model will run.");
}

}  // namespace

absl::Status Check(Output& output, const std::string& path, const std::vector<std::string>& fetches,
                   const std::vector<std::string>& daemon_flags) {
  std::error_code ignored;
  const fs::path place = fs::absolute(path, ignored);
  const bool is_graph_file =
      place.filename() == "saved_model.pb" || place.filename() == "saved_model.pbtxt";
  if (fetches.empty() &&
      (is_graph_file ? fs::exists(place, ignored) : fs::is_directory(place, ignored)))
    return Load(output, place, daemon_flags);
  return Link(output, path, fetches);
}

}  // namespace partita::cli
