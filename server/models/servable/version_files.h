// Tells when the files of a version have changed, and whether they belong together.

#ifndef PARTITA_SERVER_MODELS_SERVABLE_VERSION_FILES_H_
#define PARTITA_SERVER_MODELS_SERVABLE_VERSION_FILES_H_

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace partita {

// What the file system says of the files of a version. It is cheap to take, and it changes whenever
// they may have, also if they keep their sizes and times or a link is pointed elsewhere.
struct FolderStamp {
  struct File {
    friend bool operator==(const File&, const File&) = default;

    uint64_t device = 0;
    uint64_t inode = 0;
    int64_t size = 0;
    std::chrono::nanoseconds modified{0};
    // Unlike the other time, no program can set this one.
    std::chrono::nanoseconds status_changed{0};
  };

  friend bool operator==(const FolderStamp&, const FolderStamp&) = default;

  static FolderStamp Of(const std::filesystem::path& folder);

  // Whether some file has not been touched between the two.
  bool SharesFileWith(const FolderStamp& other) const;
  // When the latest of the files whose paths start so has arrived, since 1970. Zero if there is
  // none.
  std::chrono::nanoseconds ArrivalOf(std::string_view prefix) const;

  // By their paths within the folder.
  std::map<std::string, File> files;
};

// Hashes of what those files hold. A file that cannot be read counts as absent.
struct VersionContent {
  static VersionContent Read(const std::filesystem::path& folder, const FolderStamp& stamp);

  // Whether the two give the same answers.
  bool IsSameModel(const VersionContent& other) const {
    return graph == other.graph && checkpoint == other.checkpoint && rest == other.rest;
  }
  bool HasFingerprintOfOtherCheckpoint() const {
    return fingerprint != 0 && checkpoint != 0 && fingerprint != checkpoint;
  }

  uint64_t graph = 0;
  // Of the index alone, or zero. It has each tensor's checksum, so the shards need not be read.
  uint64_t checkpoint = 0;
  // Of the assets and the other files that matter.
  uint64_t rest = 0;
  // What fingerprint.pb says that `checkpoint` is, or zero. Its hash of the graph is not that of
  // the file, and only TensorFlow could compute it.
  uint64_t fingerprint = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVABLE_VERSION_FILES_H_
