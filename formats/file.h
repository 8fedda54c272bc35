#ifndef PARTITA_FORMATS_FILE_H_
#define PARTITA_FORMATS_FILE_H_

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

// The files that someone may use. Thread-safe.
class FileAccess {
 public:
  virtual ~FileAccess() = default;

  virtual absl::StatusOr<std::unique_ptr<ReadableFile>> Open(std::string_view path) const = 0;
};

}  // namespace partita

#endif  // PARTITA_FORMATS_FILE_H_
