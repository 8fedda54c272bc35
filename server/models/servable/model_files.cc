#include "server/models/servable/model_files.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "formats/io/rooted_files.h"
#include "formats/io/text.h"
#include "google/protobuf/message.h"
#include "graph/import/proto_text.h"
#include "tensor/errors.h"

namespace partita {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::unique_ptr<ReadableFile>> OpenThroughLinks(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  if (error)
    return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot open '", path.string(), "'"));
  ASSIGN_OR_RETURN(const std::unique_ptr<FileAccess> files, FilesBelow(real.parent_path()));
  return files->Open(real.string());
}

}  // namespace

absl::StatusOr<std::unique_ptr<ReadableFile>> ModelFiles::Open(std::string_view path) const {
  const fs::path relative = fs::path(path).lexically_relative(folder_);
  const bool is_inside = !relative.empty() && path.find('\0') == std::string_view::npos &&
                         std::ranges::count(relative, "..") == 0;
  return is_inside ? OpenThroughLinks(folder_ / relative) : others_.Open(path);
}

absl::StatusOr<std::string> ReadWholeFile(const fs::path& path) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, OpenThroughLinks(path));
  return file->ReadAll(std::numeric_limits<int32_t>::max());
}

absl::Status ReadConfigFile(const fs::path& path, google::protobuf::Message& message) {
  ASSIGN_OR_RETURN(std::string bytes, ReadWholeFile(path));
  return WithContext(
      ParseProtoText(DecodeKnownText(std::move(bytes)), UnknownFields::kRefuse, message),
      "Error parsing text-format ", message.GetTypeName(), " in ", path.string());
}

absl::StatusOr<VersionFolders> ListVersions(const fs::path& base) {
  std::error_code error;
  std::vector<fs::path> paths;
  for (fs::directory_iterator entry(base, error), end; !error && entry != end;
       entry.increment(error))
    paths.push_back(*entry);
  if (error)
    return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot list '", base.string(), "'"));
  std::ranges::sort(paths);
  VersionFolders folders;
  for (const fs::path& path : paths) {
    const std::string name = path.filename();
    const auto skip = [&](const auto&... reason) {
      folders.skipped.push_back(absl::StrCat("skipping '", path.string(), "': ", reason...));
    };
    int64_t number = 0;
    const bool is_number =
        std::ranges::all_of(name, absl::ascii_isdigit) && absl::SimpleAtoi(name, &number);
    if (name.starts_with("saved_model.pb")) {
      skip("a model must be in a folder that is named by its version, such as '",
           (base / "1").string(), "'");
    } else if (!fs::is_directory(path, error)) {
      if (is_number) skip("it is not a folder");
    } else if (!is_number) {
      skip("its name is not a version's number");
    } else if (!folders.by_number.emplace(number, path).second) {
      skip("'", folders.by_number[number].string(), "' is version ", number, " too");
    }
  }
  return folders;
}

}  // namespace partita
