#include "formats/io/bulk_io.h"

#include "formats/io/bytes.h"
#include "tensor/interrupt.h"

namespace partita {

absl::Status InterruptibleRead(const ReadableFile& file, uint64_t offset, std::span<char> out) {
  absl::Status status;
  InterruptibleFor(std::ssize(out), 1, [&](int64_t begin, int64_t end) {
    if (status.ok()) status = file.ReadAt(offset + begin, out.subspan(begin, end - begin));
  });
  return status;
}

absl::Status InterruptibleAppend(WritableFile& file, std::string_view bytes) {
  absl::Status status;
  InterruptibleFor(std::ssize(bytes), 1, [&](int64_t begin, int64_t end) {
    if (status.ok()) status = file.Append(bytes.substr(begin, end - begin));
  });
  return status;
}

uint32_t InterruptibleCrc32c(std::string_view bytes) {
  uint32_t crc = 0;
  InterruptibleFor(std::ssize(bytes), 1, [&](int64_t begin, int64_t end) {
    crc = Crc32c(bytes.substr(begin, end - begin), crc);
  });
  return crc;
}

}  // namespace partita
