#include "formats/rooted_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include "formats/descriptor.h"
#include "kernels/tensor/errors.h"

namespace partita {
namespace {

namespace fs = std::filesystem;

absl::Status LastError(std::string_view action, std::string_view path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " '", path, "'"));
}

class LocalReadableFile final : public ReadableFile {
 public:
  LocalReadableFile(Descriptor file, uint64_t size, std::string_view path)
      : file_(std::move(file)), size_(size), path_(path) {}

  uint64_t size() const override { return size_; }

  absl::Status ReadAt(uint64_t offset, std::span<char> out) const override {
    while (!out.empty()) {
      const ssize_t count = pread(file_.get(), out.data(), out.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return LastError("read", path_);
      if (count == 0) return DataLoss("'", path_, "' ends too early, at byte ", offset);
      out = out.subspan(count);
      offset += count;
    }
    return absl::OkStatus();
  }

 private:
  Descriptor file_;
  uint64_t size_;
  std::string path_;
};

class RootedFiles final : public FileAccess {
 public:
  explicit RootedFiles(fs::path root) : root_(std::move(root)) {}

  absl::StatusOr<std::unique_ptr<ReadableFile>> Open(std::string_view path) const override {
    ASSIGN_OR_RETURN(const Place place, Locate(path));
    // Without O_NONBLOCK, opening a pipe would wait for its writer.
    Descriptor file(openat(place.folder.get(), place.name.c_str(),
                           O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat facts{};
    if (!file.valid() || fstat(file.get(), &facts) != 0) return LastError("open", path);
    if (!S_ISREG(facts.st_mode)) return FailedPrecondition("'", path, "' is not a regular file");
    return std::make_unique<LocalReadableFile>(std::move(file), facts.st_size, path);
  }

 private:
  struct Place {
    Descriptor folder;
    std::string name;
  };

  // The path from the root, with links followed.
  absl::StatusOr<fs::path> Resolve(std::string_view path) const {
    if (root_.empty()) {
      return PermissionDenied("cannot use '", path,
                              "': the daemon was started without --file_root");
    }
    if (path.find('\0') != std::string_view::npos)
      return InvalidArgument("a path holds a NUL byte");
    std::error_code error;
    const fs::path relative = fs::weakly_canonical(root_ / path, error).lexically_relative(root_);
    // One answer for both, so that it tells nothing about what lies outside.
    if (error || relative.empty() || *relative.begin() == "..") {
      return PermissionDenied("'", path, "' is not below the daemon's --file_root");
    }
    return relative;
  }

  // Walks down without following links, so one that appears after Resolve has
  // looked leads nowhere.
  absl::StatusOr<Place> Locate(std::string_view path) const {
    ASSIGN_OR_RETURN(const fs::path relative, Resolve(path));
    constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    Descriptor folder(open(root_.c_str(), kFolderFlags));
    for (const fs::path& part : relative.parent_path()) {
      if (!folder.valid()) break;
      folder = Descriptor(openat(folder.get(), part.c_str(), kFolderFlags));
    }
    if (!folder.valid()) return LastError("open the folder of", path);
    return Place{.folder = std::move(folder), .name = relative.filename()};
  }

  fs::path root_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FileAccess>> FilesBelow(const std::string& root) {
  if (root.empty()) return std::make_unique<RootedFiles>(fs::path());
  std::error_code error;
  fs::path canonical = fs::canonical(root, error);
  if (error || !fs::is_directory(canonical, error)) return NotFound("'", root, "' is not a folder");
  return std::make_unique<RootedFiles>(std::move(canonical));
}

}  // namespace partita
