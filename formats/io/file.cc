#include "formats/io/file.h"

#include "formats/io/bulk_io.h"
#include "tensor/errors.h"
#include "tensor/interrupt.h"

namespace partita {

absl::StatusOr<std::string> ReadableFile::ReadAll(uint64_t limit) const {
  if (size() > limit)
    return ResourceExhausted("a file of ", size(), " bytes does not fit in the ", limit,
                             " that are free");
  std::string content;
  content.reserve(size());
  InterruptibleFor(static_cast<int64_t>(size()), 1,
                   [&](int64_t /*begin*/, int64_t end) { content.resize(end); });
  RETURN_IF_ERROR(InterruptibleRead(*this, 0, content));
  return content;
}

}  // namespace partita
