#ifndef PARTITA_FORMATS_IO_ROOTED_FILES_H_
#define PARTITA_FORMATS_IO_ROOTED_FILES_H_

#include <memory>
#include <string>

#include "formats/io/file.h"

namespace partita {

// The regular files below `root`, which relative paths start from. No path
// leaves it, through `..` or a symbolic link either. With an empty root, every
// path is refused. So are the file `except` and those whose paths start with it.
absl::StatusOr<std::unique_ptr<FileAccess>> FilesBelow(const std::string& root,
                                                       const std::string& except = "");

// The same for one folder of `root`, which is made when a file is first written there.
absl::StatusOr<std::unique_ptr<FileAccess>> FilesInFolder(const std::string& root,
                                                          const std::string& folder,
                                                          const std::string& except);

}  // namespace partita

#endif  // PARTITA_FORMATS_IO_ROOTED_FILES_H_
