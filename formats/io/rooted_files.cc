#include "formats/io/rooted_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <random>

#include "formats/io/descriptor.h"
#include "tensor/errors.h"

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

// A file's name, with an open descriptor of its folder for openat and the like.
struct FolderEntry {
  Descriptor folder;
  std::string name;
  fs::path folder_path;
};

class StagedFile final : public WritableFile {
 public:
  StagedFile(FolderEntry entry, std::string_view path) : entry_(std::move(entry)), path_(path) {}
  ~StagedFile() override {
    if (file_.valid()) unlinkat(entry_.folder.get(), staging_name_.c_str(), 0);
  }

  absl::Status Start() {
    std::random_device entropy;
    staging_name_ = absl::StrCat(".partita-", absl::Hex(entropy()), absl::Hex(entropy()), ".tmp");
    file_ = Descriptor(openat(entry_.folder.get(), staging_name_.c_str(),
                              O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    return file_.valid() ? absl::OkStatus() : LastError("create", path_);
  }

  absl::Status Append(std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = write(file_.get(), bytes.data(), bytes.size());
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return LastError("write", path_);
      bytes.remove_prefix(count);
    }
    return absl::OkStatus();
  }

  absl::Status Publish() override {
    const int folder = entry_.folder.get();
    if (fsync(file_.get()) != 0 ||
        renameat(folder, staging_name_.c_str(), folder, entry_.name.c_str()) != 0 ||
        fsync(folder) != 0) {
      return LastError("write", path_);
    }
    file_ = Descriptor();
    return absl::OkStatus();
  }

  std::string staging_path() const override { return entry_.folder_path / staging_name_; }

 private:
  FolderEntry entry_;
  std::string path_;
  std::string staging_name_;
  Descriptor file_;
};

bool IsWithin(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

class RootedFiles final : public FileAccess {
 public:
  RootedFiles(fs::path root, std::string description, fs::path except)
      : root_(std::move(root)), description_(std::move(description)), except_(std::move(except)) {}

  absl::StatusOr<std::unique_ptr<ReadableFile>> Open(std::string_view path) const override {
    ASSIGN_OR_RETURN(const FolderEntry entry, Locate(path));
    // Without O_NONBLOCK, opening a pipe would wait for its writer.
    Descriptor file(openat(entry.folder.get(), entry.name.c_str(),
                           O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat info{};
    if (!file.valid() || fstat(file.get(), &info) != 0) return LastError("open", path);
    if (!S_ISREG(info.st_mode)) return FailedPrecondition("'", path, "' is not a regular file");
    return std::make_unique<LocalReadableFile>(std::move(file), info.st_size, path);
  }

  absl::StatusOr<std::unique_ptr<WritableFile>> Create(std::string_view path) const override {
    ASSIGN_OR_RETURN(FolderEntry entry, Locate(path, /*make_folders=*/true));
    auto file = std::make_unique<StagedFile>(std::move(entry), path);
    RETURN_IF_ERROR(file->Start());
    return file;
  }

  absl::Status Rename(std::string_view from, std::string_view to) const override {
    ASSIGN_OR_RETURN(const FolderEntry source, Locate(from));
    ASSIGN_OR_RETURN(const FolderEntry target, Locate(to, /*make_folders=*/true));
    const bool moved = renameat(source.folder.get(), source.name.c_str(), target.folder.get(),
                                target.name.c_str()) == 0;
    return moved ? absl::OkStatus() : LastError("move", from);
  }

  absl::Status Remove(std::string_view path) const override {
    ASSIGN_OR_RETURN(const FolderEntry entry, Locate(path));
    const auto remove = [&](int flags) {
      return unlinkat(entry.folder.get(), entry.name.c_str(), flags) == 0;
    };
    return remove(0) || (errno == EISDIR && remove(AT_REMOVEDIR)) ? absl::OkStatus()
                                                                  : LastError("remove", path);
  }

 private:
  // Returns the path relative to the root, with symbolic links resolved.
  absl::StatusOr<fs::path> Resolve(std::string_view path) const {
    if (root_.empty()) {
      return PermissionDenied("cannot use '", path,
                              "': the daemon was started without --file_root");
    }
    if (path.find('\0') != std::string_view::npos)
      return InvalidArgument("a path holds a NUL byte");
    std::error_code error;
    const fs::path resolved = fs::weakly_canonical(root_ / path, error);
    // Both failures give the same error, so that it reveals nothing about files outside the root.
    if (error || !IsWithin(resolved, root_))
      return PermissionDenied("'", path, "' is not below ", description_);
    if (!except_.empty() && resolved.native().starts_with(except_.native()))
      return PermissionDenied("'", path, "' is the daemon's own database");
    return resolved.lexically_relative(root_);
  }

  // Opens each folder on the path without following links, so a link that is created after Resolve
  // has run cannot lead out of the root.
  absl::StatusOr<FolderEntry> Locate(std::string_view path, bool make_folders = false) const {
    ASSIGN_OR_RETURN(const fs::path relative, Resolve(path));
    constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    if (make_folders) mkdir(root_.c_str(), 0777);
    Descriptor folder(open(root_.c_str(), kFolderFlags));
    for (const fs::path& part : relative.parent_path()) {
      if (!folder.valid()) break;
      if (make_folders && mkdirat(folder.get(), part.c_str(), 0777) == 0) fsync(folder.get());
      folder = Descriptor(openat(folder.get(), part.c_str(), kFolderFlags));
    }
    if (!folder.valid()) return LastError("open the folder of", path);
    return FolderEntry{.folder = std::move(folder),
                       .name = relative.filename(),
                       .folder_path = root_ / relative.parent_path()};
  }

  fs::path root_;
  std::string description_;
  fs::path except_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FileAccess>> FilesBelow(const std::string& root,
                                                       const std::string& except) {
  return FilesInFolder(root, "", except);
}

absl::StatusOr<std::unique_ptr<FileAccess>> FilesInFolder(const std::string& root,
                                                          const std::string& folder,
                                                          const std::string& except) {
  if (root.empty()) return std::make_unique<RootedFiles>(fs::path(), "", fs::path());
  std::error_code error;
  fs::path top = fs::canonical(root, error);
  if (error || !fs::is_directory(top, error)) return NotFound("'", root, "' is not a folder");
  std::string description = "the daemon's --file_root";
  if (!folder.empty()) {
    top /= folder;
    description = absl::StrCat("the folder '", folder, "' of ", description);
  }
  return std::make_unique<RootedFiles>(std::move(top), std::move(description),
                                       fs::weakly_canonical(except, error));
}

}  // namespace partita
