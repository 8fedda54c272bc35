#include "server/models/version_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "compat/fingerprint.pb.h"
#include "kernels/ops/fingerprint.h"
#include "kernels/tensor/errors.h"
#include "server/models/model_files.h"

namespace partita {
namespace {

namespace fs = std::filesystem;
using std::chrono::nanoseconds;

constexpr const char* kFingerprint = "fingerprint.pb";
constexpr const char* kIndex = "variables/variables.index";
constexpr const char* kWarmUp = "assets.extra/tf_serving_warmup_requests";
// Links may form a cycle.
constexpr int kMaxDepth = 8;

nanoseconds ToDuration(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

// Such as the files that rsync is writing, and the folders in which Kubernetes keeps a volume's.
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
       {"saved_model.pb", "saved_model.pbtxt", "batching_params.pbtxt", kFingerprint, kWarmUp})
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

std::optional<nanoseconds> FolderStamp::AgeOfLateFingerprint() const {
  const auto fingerprint = files.find(kFingerprint);
  const auto index = files.find(kIndex);
  if (fingerprint == files.end() || index == files.end()) return std::nullopt;
  const nanoseconds arrival = fingerprint->second.status_changed;
  if (arrival <= index->second.status_changed) return std::nullopt;
  // A file server's clock may be ahead.
  return std::chrono::abs(std::chrono::system_clock::now().time_since_epoch() - arrival);
}

VersionContent VersionContent::Read(const fs::path& folder, const FolderStamp& stamp) {
  VersionContent content;
  for (const auto& [name, file] : stamp.files) {
    const fs::path path = folder / name;
    const bool is_shard = name.starts_with("variables/") && absl::StrContains(name, ".data-");
    if (is_shard || IsHidden(name) || name == kWarmUp) continue;
    if (name == kFingerprint) {
      tensorflow::FingerprintDef proto;
      const absl::StatusOr<std::string> bytes = ReadWholeFile(path);
      if (bytes.ok() && proto.ParseFromString(*bytes) && proto.checkpoint_hash() != 0) {
        content.fingerprint = {.graph = proto.saved_model_checksum(),
                               .checkpoint = proto.checkpoint_hash()};
      }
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

absl::Status VersionContent::CheckReplaces(const VersionContent& old) const {
  if (!fingerprint) return absl::OkStatus();
  const auto behind = [](std::string_view part) {
    return FailedPrecondition("fingerprint.pb is that of a new export, but the ", part,
                              " is still the old one");
  };
  const bool announces_checkpoint =
      !old.fingerprint || old.fingerprint->checkpoint != fingerprint->checkpoint;
  if (announces_checkpoint && checkpoint == old.checkpoint && HasFingerprintOfOtherCheckpoint())
    return behind("checkpoint");
  if (old.fingerprint && old.fingerprint->graph != fingerprint->graph && graph == old.graph)
    return behind("graph");
  return absl::OkStatus();
}

}  // namespace partita
