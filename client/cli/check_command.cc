// Links a model as the daemon would, and runs nothing.

#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/files.h"
#include "formats/text.h"
#include "graph/model_file.h"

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
  const std::string content = DecodeText(std::move(bytes));
  absl::StatusOr<std::vector<Model>> models = ImportModels(
      content, IsText(content) ? Encoding::kText : Encoding::kBinary, HostAllocator::Default());
  RETURN_IF_ERROR(WithContext(models.status(), file.string()));
  return models;
}

class Report {
 public:
  explicit Report(Output& output) : output_(output) {}

  void Add(const Model& model, std::string_view part, const absl::Status& status) {
    output_.Line(absl::StrCat(part, ": ", status.ok() ? "ok" : status.message()));
    JsonObject entry;
    entry.AddText("part", part).AddText("tags", absl::StrJoin(model.tags, ","));
    parts_.push_back(entry.AddText("problem", status.message()).ToString());
    failures_ += status.ok() ? 0 : 1;
  }

  absl::Status Verdict() const {
    output_.json()
        .Add("will_run", failures_ == 0 ? "true" : "false")
        .Add("parts", JsonArray(parts_));
    if (failures_ > 0)
      return Unimplemented("the model will not run: ", failures_, " of ", parts_.size(),
                           " parts failed");
    output_.Line("The model will run.");
    return absl::OkStatus();
  }

 private:
  Output& output_;
  std::vector<std::string> parts_;
  int failures_ = 0;
};

std::vector<EntryPoint> ChooseEntryPoints(const Model& model,
                                          const std::vector<std::string>& fetches) {
  if (!fetches.empty()) return {{.description = "the fetches", .cut = {.targets = fetches}}};
  if (!model.entry_points.empty() || model.graph.size() == 0) return model.entry_points;
  EntryPoint whole{.description = "the whole graph"};
  for (int node = 0; node < model.graph.size(); ++node)
    whole.cut.targets.push_back(model.graph.node(node).name());
  return {whole};
}

}  // namespace

absl::Status Check(Output& output, const std::string& path,
                   const std::vector<std::string>& fetches) {
  ASSIGN_OR_RETURN(const std::vector<Model> models, ReadModels(path));
  Allocator& allocator = HostAllocator::Default();
  Report report(output);
  for (const Model& model : models) {
    if (models.size() > 1) output.Line(absl::StrCat("tags ", absl::StrJoin(model.tags, ",")));
    const std::vector<EntryPoint> entries = ChooseEntryPoints(model, fetches);
    for (const EntryPoint& entry : entries) {
      report.Add(
          model, entry.description,
          LinkCut(model.graph, entry.cut, entry.feed_types, model.functions, allocator).status());
    }
    if (!entries.empty()) continue;
    for (const auto& [name, function] : model.functions) {
      // One with attributes is checked through its callers, who give them values.
      if (!function->signature.attrs.empty()) continue;
      report.Add(model, absl::StrCat("function '", name, "'"),
                 LinkFunction(*function, model.functions, allocator).status());
    }
  }
  return report.Verdict();
}

}  // namespace partita::cli
