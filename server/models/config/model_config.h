#ifndef PARTITA_SERVER_MODELS_CONFIG_MODEL_CONFIG_H_
#define PARTITA_SERVER_MODELS_CONFIG_MODEL_CONFIG_H_

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tensorflow::serving {
class ModelServerConfig;
}  // namespace tensorflow::serving

namespace partita {

// Where one model's versions are, and which of them to serve.
struct ModelConfig {
  friend bool operator==(const ModelConfig&, const ModelConfig&) = default;

  std::string name;
  std::string base_path;
  // The version policy. The model serves the `max_versions` highest versions that load. If
  // `versions` is not empty, it chooses only among those.
  size_t max_versions = 1;
  std::set<int64_t> versions;
  std::map<std::string, int64_t> labels;
  bool is_durable = false;
};

using Warn = std::function<void(std::string_view)>;

// Validates the configuration, and makes its path absolute.
absl::Status CheckModelConfig(ModelConfig& config);

absl::StatusOr<std::vector<ModelConfig>> DecodeModelConfigs(
    const tensorflow::serving::ModelServerConfig& proto, const Warn& warn);

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_CONFIG_MODEL_CONFIG_H_
