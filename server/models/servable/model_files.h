#ifndef PARTITA_SERVER_MODELS_SERVABLE_MODEL_FILES_H_
#define PARTITA_SERVER_MODELS_SERVABLE_MODEL_FILES_H_

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "formats/io/file.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace partita {

// The files that a version's ops may use: those in its own folder, for reading, and otherwise those
// of the daemon's file root. Symbolic links in the folder are the operator's, and are followed
// wherever they lead.
class ModelFiles final : public FileAccess {
 public:
  ModelFiles(std::filesystem::path folder, const FileAccess& others)
      : folder_(std::move(folder)), others_(others) {}

  absl::StatusOr<std::unique_ptr<ReadableFile>> Open(std::string_view path) const override;
  absl::StatusOr<std::unique_ptr<WritableFile>> Create(std::string_view path) const override {
    return others_.Create(path);
  }
  absl::Status Rename(std::string_view from, std::string_view to) const override {
    return others_.Rename(from, to);
  }
  absl::Status Remove(std::string_view path) const override { return others_.Remove(path); }

 private:
  const std::filesystem::path folder_;
  const FileAccess& others_;
};

// Reads a regular file that the operator has named.
absl::StatusOr<std::string> ReadWholeFile(const std::filesystem::path& path);
// Reads a message in Protobuf's text format.
absl::Status ReadConfigFile(const std::filesystem::path& path, google::protobuf::Message& message);

struct VersionFolders {
  std::map<int64_t, std::filesystem::path> by_number;
  // A message for each other folder, which says why it was skipped.
  std::vector<std::string> skipped;
};

absl::StatusOr<VersionFolders> ListVersions(const std::filesystem::path& base);

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVABLE_MODEL_FILES_H_
