#ifndef PARTITA_SERVER_MODELS_CONFIG_MODEL_ROOTS_H_
#define PARTITA_SERVER_MODELS_CONFIG_MODEL_ROOTS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace partita {

// The folders from which a caller who is not trusted with the whole disk may load models. Links are
// resolved, so none leads out of them.
class ModelRoots {
 public:
  void AddFolder(const std::filesystem::path& folder);
  // Allows a model's folder and its parent, and so the models beside it, but never the root of the
  // disk. The path must be as CheckModelConfig leaves it.
  void AddFolderAround(const std::filesystem::path& base_path);

  // Fails with PERMISSION_DENIED for a path outside the roots, whether or not that path exists.
  absl::Status Check(const std::string& base_path) const;

 private:
  std::vector<std::filesystem::path> roots_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_CONFIG_MODEL_ROOTS_H_
