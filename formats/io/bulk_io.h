// Reading, writing and checking many bytes, in pieces between which a kernel can be interrupted.

#ifndef PARTITA_FORMATS_IO_BULK_IO_H_
#define PARTITA_FORMATS_IO_BULK_IO_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "formats/io/file.h"

namespace partita {

absl::Status InterruptibleRead(const ReadableFile& file, uint64_t offset, std::span<char> out);
absl::Status InterruptibleAppend(WritableFile& file, std::string_view bytes);
uint32_t InterruptibleCrc32c(std::string_view bytes);

}  // namespace partita

#endif  // PARTITA_FORMATS_IO_BULK_IO_H_
