#include "server/daemon/model_check.h"

#include <iostream>
#include <ranges>

#include "formats/io/bytes.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "server/daemon/runtime_flags.h"
#include "server/daemon/serving_flags.h"
#include "server/log/log.h"

namespace partita {
namespace {

namespace fs = std::filesystem;

class ModelCheck {
 public:
  ModelCheck(Runtime& runtime, const ServingOptions& options)
      : runtime_(runtime), options_(options) {
    Set("tags", absl::StrJoin(options.loading.tags, ","));
  }

  const google::protobuf::Struct& report() const { return report_; }

  absl::Status Run(const fs::path& path) {
    std::error_code ignored;
    if (!fs::is_directory(path, ignored)) {
      Describe(Load(0, path.parent_path()));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const VersionFolders folders, ListVersions(path));
    if (folders.by_number.empty() && (fs::exists(path / "saved_model.pb", ignored) ||
                                      fs::exists(path / "saved_model.pbtxt", ignored))) {
      Describe(Load(0, path));
      return absl::OkStatus();
    }
    for (const std::string& remark : folders.skipped) LogWarning(remark);
    if (folders.by_number.empty()) {
      return NotFound("there is no saved_model.pb in '", path.string(),
                      "', and no folder that is named by a version's number");
    }
    for (const auto& [number, folder] : std::views::reverse(folders.by_number)) {
      const Loaded loaded = Load(number, folder);
      if (number == folders.by_number.rbegin()->first) {
        Set("version", absl::StrCat(number));
        Describe(loaded);
      } else if (loaded.ok()) {
        Set("fallback", absl::StrCat(number));
      }
      if (loaded.ok()) break;
    }
    return absl::OkStatus();
  }

 private:
  using Loaded = absl::StatusOr<std::shared_ptr<const Servable>>;

  Loaded Load(int64_t number, const fs::path& folder) const {
    return LoadVersion(runtime_, options_, {.name = "checked"}, number, folder, never_);
  }

  void Set(const std::string& key, std::string_view text) {
    (*report_.mutable_fields())[key].set_string_value(EscapeInvalidUtf8(text));
  }

  void Describe(const Loaded& loaded) {
    auto& fields = *report_.mutable_fields();
    Set("refusal", loaded.status().message());
    fields["code"].set_number_value(loaded.status().raw_code());
    if (!loaded.ok()) return;
    auto& problems = *fields["signatures"].mutable_struct_value()->mutable_fields();
    for (const auto& [name, signature] : (*loaded)->signatures())
      problems[name].set_string_value(EscapeInvalidUtf8(signature.problem.message()));
  }

  Runtime& runtime_;
  const ServingOptions& options_;
  const Cancellation never_;
  google::protobuf::Struct report_;
};

}  // namespace

absl::Status CheckModel(const fs::path& path) {
  ASSIGN_OR_RETURN(const ServingConfig serving,
                   ReadServingFlags([](std::string_view text) { LogWarning(text); }));
  ASSIGN_OR_RETURN(Runtime::Options options, ReadRuntimeFlags(/*has_default_data_dir=*/false));
  // Leave the data directory alone, since a daemon may be using it.
  options.data_dir.clear();
  options.devices.gpu.kernel_folder.clear();
  ASSIGN_OR_RETURN(const std::unique_ptr<Runtime> runtime, Runtime::Create(options));
  ModelConfig place{.name = "checked", .base_path = path};
  RETURN_IF_ERROR(CheckModelConfig(place));
  ModelCheck check(*runtime, serving.models.serving);
  RETURN_IF_ERROR(check.Run(place.base_path));
  std::string json;
  RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(check.report(), &json));
  std::cout << json << '\n';
  return absl::OkStatus();
}

}  // namespace partita
