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

struct ModelConfig {
  friend bool operator==(const ModelConfig&, const ModelConfig&) = default;

  std::string name;
  std::string base_path;
  // It serves the highest versions that load, up to so many, of those in `versions` if there are
  // any.
  size_t max_versions = 1;
  std::set<int64_t> versions;
  std::map<std::string, int64_t> labels;
  bool is_durable = false;
};

using Warn = std::function<void(std::string_view)>;

// Also makes its path absolute.
absl::Status CheckModelConfig(ModelConfig& config);

absl::StatusOr<std::vector<ModelConfig>> DecodeModelConfigs(
    const tensorflow::serving::ModelServerConfig& proto, const Warn& warn);

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_CONFIG_MODEL_CONFIG_H_
