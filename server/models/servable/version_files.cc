#include "server/models/servable/version_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "compat/fingerprint.pb.h"
#include "kernels/ops/text/fingerprint.h"
#include "server/models/servable/model_files.h"

namespace partita {
namespace {

namespace fs = std::filesystem;
using std::chrono::nanoseconds;

constexpr const char* kFingerprint = "fingerprint.pb";
constexpr const char* kIndex = "variables/variables.index";
// Links may form a cycle.
constexpr int kMaxDepth = 8;

nanoseconds ToDuration(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

// Hidden names include the files that rsync is still writing, and Kubernetes's folders in a volume.
bool IsHidden(const fs::path& path) { return path.filename().native().starts_with('.'); }

uint64_t HashFile(const fs::path& path, uint64_t seed) {
  std::ifstream file(path, std::ios::binary);
  std::string piece(size_t{64} << 10, '\0');
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0)
    seed = absl::HashOf(seed, std::string_view(piece).substr(0, file.gcount()));
  return seed;
}

}  // namespace

FolderStamp FolderStamp::Of(const fs::path& folder) {
  FolderStamp stamp;
  const auto add = [&](const fs::path& path) {
    struct stat info{};
    if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) return;
    stamp.files[path.lexically_relative(folder)] = {.device = info.st_dev,
                                                    .inode = info.st_ino,
                                                    .size = info.st_size,
                                                    .modified = ToDuration(info.st_mtim),
                                                    .status_changed = ToDuration(info.st_ctim)};
  };
  for (const char* name :
       {"saved_model.pb", "saved_model.pbtxt", "batching_params.pbtxt", kFingerprint, kWarmUpFile})
    add(folder / name);
  for (const char* part : {"variables", "assets"}) {
    std::error_code error;
    for (fs::recursive_directory_iterator
             entry(folder / part, fs::directory_options::follow_directory_symlink, error),
         end;
         !error && entry != end; entry.increment(error)) {
      if (entry.depth() >= kMaxDepth || IsHidden(*entry)) entry.disable_recursion_pending();
      add(*entry);
    }
  }
  return stamp;
}

bool FolderStamp::SharesFileWith(const FolderStamp& other) const {
  return std::ranges::any_of(files, [&](const auto& file) {
    const auto found = other.files.find(file.first);
    return found != other.files.end() && found->second == file.second;
  });
}

nanoseconds FolderStamp::ArrivalOf(std::string_view prefix) const {
  nanoseconds latest{0};
  for (const auto& [name, file] : files) {
    if (name.starts_with(prefix)) latest = std::max(latest, file.status_changed);
  }
  return latest;
}

VersionContent VersionContent::Read(const fs::path& folder, const FolderStamp& stamp) {
  VersionContent content;
  for (const auto& [name, file] : stamp.files) {
    const fs::path path = folder / name;
    const bool is_shard = name.starts_with("variables/") && absl::StrContains(name, ".data-");
    if (is_shard || IsHidden(name) || name == kWarmUpFile) continue;
    if (name == kFingerprint) {
      tensorflow::FingerprintDef proto;
      const absl::StatusOr<std::string> bytes = ReadWholeFile(path);
      if (bytes.ok() && proto.ParseFromString(*bytes))
        content.fingerprint = proto.checkpoint_hash();
    } else if (name == kIndex) {
      const absl::StatusOr<std::string> bytes = ReadWholeFile(path);
      if (bytes.ok()) content.checkpoint = Fingerprint64(*bytes);
    } else {
      uint64_t& hash = name.starts_with("saved_model.") ? content.graph : content.rest;
      hash = HashFile(path, absl::HashOf(hash, name));
    }
  }
  return content;
}

}  // namespace partita
