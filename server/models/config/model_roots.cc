#include "server/models/config/model_roots.h"

#include <algorithm>

#include "tensor/errors.h"

namespace partita {
namespace {

namespace fs = std::filesystem;

fs::path WithoutLastSlash(const fs::path& path) {
  return path.has_filename() ? path : path.parent_path();
}

// Empty if it cannot be resolved.
fs::path Resolved(const fs::path& path) {
  std::error_code ignored;
  return WithoutLastSlash(fs::weakly_canonical(fs::absolute(path, ignored), ignored));
}

}  // namespace

void ModelRoots::AddFolder(const fs::path& folder) {
  if (fs::path root = Resolved(folder); !root.empty()) roots_.push_back(std::move(root));
}

void ModelRoots::AddFolderAround(const fs::path& base_path) {
  for (const fs::path& folder : {base_path, base_path.parent_path()}) {
    if (Resolved(folder).has_relative_path()) AddFolder(folder);
  }
}

absl::Status ModelRoots::Check(const std::string& base_path) const {
  const fs::path path = Resolved(base_path);
  const auto holds = [&](const fs::path& root) {
    return std::ranges::mismatch(root, path).in1 == root.end();
  };
  if (std::ranges::any_of(roots_, holds)) return absl::OkStatus();
  return PermissionDenied("'", base_path,
                          "' is neither beside a model from the flags or the configuration file, "
                          "nor below --file_root. "
                          "On a port that is open to the network, loading it needs an admin token");
}

}  // namespace partita
