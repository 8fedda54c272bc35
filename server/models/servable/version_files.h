// Detects when the files of a version have changed, and whether they belong to the same export.

#ifndef PARTITA_SERVER_MODELS_SERVABLE_VERSION_FILES_H_
#define PARTITA_SERVER_MODELS_SERVABLE_VERSION_FILES_H_

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace partita {

// The requests that a version answers before it is served, relative to its folder.
inline constexpr const char* kWarmUpFile = "assets.extra/tf_serving_warmup_requests";

// The results of stat for the files of a version. A stamp is cheap to take, and it changes whenever
// the files may have, even if they keep their sizes and modification times or a link is redirected.
struct FolderStamp {
  struct File {
    friend bool operator==(const File&, const File&) = default;

    uint64_t device = 0;
    uint64_t inode = 0;
    int64_t size = 0;
    std::chrono::nanoseconds modified{0};
    // This is the ctime. Unlike the modification time, no program can set it.
    std::chrono::nanoseconds status_changed{0};
  };

  friend bool operator==(const FolderStamp&, const FolderStamp&) = default;

  static FolderStamp Of(const std::filesystem::path& folder);

  // Whether some file is unchanged between the two stamps.
  bool SharesFileWith(const FolderStamp& other) const;
  // Returns when the last file whose path starts with `prefix` arrived, as the time since 1970.
  // Zero if there is no such file.
  std::chrono::nanoseconds ArrivalOf(std::string_view prefix) const;

  // Keyed by the path within the folder.
  std::map<std::string, File> files;
};

// Hashes of what those files hold. A file that cannot be read counts as absent.
struct VersionContent {
  static VersionContent Read(const std::filesystem::path& folder, const FolderStamp& stamp);

  // Whether both sets of files give the same answers.
  bool IsSameModel(const VersionContent& other) const {
    return graph == other.graph && checkpoint == other.checkpoint && rest == other.rest;
  }
  bool HasFingerprintOfOtherCheckpoint() const {
    return fingerprint != 0 && checkpoint != 0 && fingerprint != checkpoint;
  }

  uint64_t graph = 0;
  // The hash of the checkpoint's index, or zero. The index has each tensor's checksum, so the
  // shards need not be read.
  uint64_t checkpoint = 0;
  // The hash of the assets, and of the other files that matter.
  uint64_t rest = 0;
  // The value of `checkpoint` according to fingerprint.pb, or zero. That file's hash of the graph
  // is not used, since only TensorFlow could compute it.
  uint64_t fingerprint = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVABLE_VERSION_FILES_H_
