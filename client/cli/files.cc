#include "client/cli/files.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "absl/strings/ascii.h"
#include "client/cli/output.h"
#include "tensor/errors.h"

namespace partita::cli {
namespace {

namespace fs = std::filesystem;

absl::Status RefuseFolder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) ? InvalidArgument("'", path, "' is a folder, not a file")
                                         : absl::OkStatus();
}

absl::Status CannotWrite(const std::string& path, int error_number) {
  return absl::ErrnoToStatus(error_number, absl::StrCat("cannot write '", path, "'"));
}

std::error_code WriteInPlace(const fs::path& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  file.close();
  return file ? std::error_code() : std::error_code(errno, std::generic_category());
}

std::error_code Replace(const fs::path& path, std::string_view bytes) {
  std::error_code error;
  std::error_code ignored;
  const fs::file_status old = fs::status(path, ignored);
  // A rename would replace a pipe or a device with a regular file.
  if (fs::exists(old) && !fs::is_regular_file(old)) return WriteInPlace(path, bytes);
  const fs::path target = fs::weakly_canonical(path, error);
  if (error) return error;
  const fs::path staged = target.parent_path() / absl::StrCat(".partita-", getpid());
  error = WriteInPlace(staged, bytes);
  if (!error && fs::exists(old)) fs::permissions(staged, old.permissions(), ignored);
  if (!error) fs::rename(staged, target, error);
  if (error) fs::remove(staged, ignored);
  return error;
}

}  // namespace

std::string ExtensionOf(const std::string& path) {
  return absl::AsciiStrToLower(fs::path(path).extension().string());
}

absl::StatusOr<std::string> ReadInput(const std::string& path) {
  std::ostringstream content;
  if (path == "-") {
    content << std::cin.rdbuf();
    return std::move(content).str();
  }
  RETURN_IF_ERROR(RefuseFolder(path));
  const std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, absl::StrCat("cannot open '", path, "'"));
  content << file.rdbuf();
  return std::move(content).str();
}

absl::Status CheckWritable(const std::string& path) {
  if (path == "-") return absl::OkStatus();
  RETURN_IF_ERROR(RefuseFolder(path));
  std::error_code ignored;
  const fs::path needed =
      fs::exists(path, ignored) ? fs::path(path) : fs::path(path).parent_path() / ".";
  return access(needed.c_str(), W_OK) == 0 ? absl::OkStatus() : CannotWrite(path, errno);
}

absl::Status WriteOutput(const std::string& path, std::string_view bytes) {
  if (path == "-") {
    std::cout << bytes;
    return absl::OkStatus();
  }
  const std::error_code error = Replace(path, bytes);
  return error ? WithExitCode(CannotWrite(path, error.value()), kNotWritten) : absl::OkStatus();
}

}  // namespace partita::cli
