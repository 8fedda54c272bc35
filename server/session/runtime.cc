#include "server/session/runtime.h"

#include "formats/rooted_files.h"

namespace partita {

absl::StatusOr<std::unique_ptr<Runtime>> Runtime::Create(const Options& options) {
  absl::StatusOr<std::unique_ptr<FileAccess>> files = FilesBelow(options.file_root);
  RETURN_IF_ERROR(WithContext(files.status(), "--file_root"));
  return std::unique_ptr<Runtime>(new Runtime(options, *std::move(files)));
}

}  // namespace partita
