#ifndef PARTITA_FORMATS_IO_FILE_H_
#define PARTITA_FORMATS_IO_FILE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace partita {

class ReadableFile {
 public:
  virtual ~ReadableFile() = default;

  virtual uint64_t size() const = 0;
  // Fills all of `out`, or fails. Thread-safe.
  virtual absl::Status ReadAt(uint64_t offset, std::span<char> out) const = 0;

  // Fails if the file is larger than `limit` bytes.
  absl::StatusOr<std::string> ReadAll(uint64_t limit) const;
};

// A file that is written under a temporary name and renamed once it is complete. It is removed if
// it is destroyed without being published.
class WritableFile {
 public:
  virtual ~WritableFile() = default;

  virtual absl::Status Append(std::string_view bytes) = 0;
  // Syncs the file and renames it, atomically replacing any file of that name.
  virtual absl::Status Publish() = 0;

  // The temporary path, for a library that writes files by itself.
  virtual std::string staging_path() const = 0;
};

// A file system, restricted to the files that one caller may use. It is thread-safe.
class FileAccess {
 public:
  virtual ~FileAccess() = default;

  virtual absl::StatusOr<std::unique_ptr<ReadableFile>> Open(std::string_view path) const = 0;
  // Create and Rename make any folders that are missing.
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> Create(std::string_view path) const = 0;
  virtual absl::Status Rename(std::string_view from, std::string_view to) const = 0;
  // Removes a file or an empty folder.
  virtual absl::Status Remove(std::string_view path) const = 0;
};

}  // namespace partita

#endif  // PARTITA_FORMATS_IO_FILE_H_
