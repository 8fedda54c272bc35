#ifndef PARTITA_FORMATS_IO_ROOTED_FILES_H_
#define PARTITA_FORMATS_IO_ROOTED_FILES_H_

#include <memory>
#include <string>

#include "formats/io/file.h"

namespace partita {

// Returns a sandbox of the regular files below `root`, from which relative paths start. No path can
// leave it, whether through `..` or a symbolic link. If `root` is empty, every path is refused. The
// file `except` is refused too, as is any path that starts with its path.
absl::StatusOr<std::unique_ptr<FileAccess>> FilesBelow(const std::string& root,
                                                       const std::string& except = "");

// The same for one subfolder of `root`, which is created when the first file is written to it.
absl::StatusOr<std::unique_ptr<FileAccess>> FilesInFolder(const std::string& root,
                                                          const std::string& folder,
                                                          const std::string& except);

}  // namespace partita

#endif  // PARTITA_FORMATS_IO_ROOTED_FILES_H_
