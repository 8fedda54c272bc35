#include "formats/file.h"

#include "kernels/tensor/errors.h"

namespace partita {

absl::StatusOr<std::string> ReadableFile::ReadAll(uint64_t limit) const {
  if (size() > limit)
    return ResourceExhausted("a file of ", size(), " bytes does not fit in the ", limit,
                             " that are free");
  std::string content(size(), '\0');
  RETURN_IF_ERROR(ReadAt(0, content));
  return content;
}

}  // namespace partita
