#include "server/models/config/model_config.h"

#include <algorithm>
#include <limits>

#include "serving/config.pb.h"
#include "tensor/errors.h"

namespace partita {
namespace {

namespace serving = tensorflow::serving;

absl::StatusOr<ModelConfig> Decode(const serving::ModelConfig& proto, const Warn& warn) {
  const std::string& platform = proto.model_platform();
  if ((!platform.empty() && platform != "tensorflow") || proto.model_type() == proto.OTHER)
    return InvalidArgument("its platform is '", platform, "', but must be 'tensorflow'");
  if (proto.has_logging_config())
    warn(absl::StrCat("model '", proto.name(), "': logging_config is ignored"));
  const serving::VersionPolicy& policy = proto.model_version_policy();
  ModelConfig config{
      .name = proto.name(),
      .base_path = proto.base_path(),
      .max_versions = policy.has_all() || policy.has_specific()
                          ? std::numeric_limits<size_t>::max()
                          : std::max<size_t>(policy.latest().num_versions(), 1),
      .versions = {policy.specific().versions().begin(), policy.specific().versions().end()},
      .labels = {proto.version_labels().begin(), proto.version_labels().end()}};
  if (policy.has_specific() && config.versions.empty()) {
    warn(absl::StrCat("model '", proto.name(), "': its policy is 'specific' and names no version, ",
                      "so none is served"));
    config.max_versions = 0;
  }
  RETURN_IF_ERROR(CheckModelConfig(config));
  return config;
}

}  // namespace

absl::Status CheckModelConfig(ModelConfig& config) {
  if (config.name.empty() || config.base_path.empty())
    return InvalidArgument("a model needs a name and a base path");
  if (config.base_path.find('\0') != std::string::npos)
    return InvalidArgument("its path holds a NUL byte");
  if (config.base_path.starts_with("file://")) config.base_path.erase(0, 7);
  if (config.base_path.find("://") != std::string::npos) {
    return Unimplemented("'", config.base_path,
                         "' is in an object store; mount or copy the model to a folder");
  }
  std::error_code ignored;
  config.base_path = std::filesystem::absolute(config.base_path, ignored).lexically_normal();
  if (config.base_path.size() > 1 && config.base_path.ends_with('/')) config.base_path.pop_back();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ModelConfig>> DecodeModelConfigs(const serving::ModelServerConfig& proto,
                                                            const Warn& warn) {
  if (proto.has_custom_model_config())
    return InvalidArgument("custom_model_config is not supported; give a model_config_list");
  if (!proto.has_model_config_list()) return InvalidArgument("there is no model_config_list");
  std::vector<ModelConfig> configs;
  for (const serving::ModelConfig& model : proto.model_config_list().config()) {
    if (std::ranges::count(configs, model.name(), &ModelConfig::name) > 0)
      return InvalidArgument("Illegal to list model ", model.name(), " multiple times");
    absl::StatusOr<ModelConfig> config = Decode(model, warn);
    RETURN_IF_ERROR(WithContext(config.status(), "model '", model.name(), "'"));
    configs.push_back(*std::move(config));
  }
  return configs;
}

}  // namespace partita
