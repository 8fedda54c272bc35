// Reading, writing and checking many bytes, in pieces between which a kernel can be interrupted.

#ifndef PARTITA_FORMATS_IO_BULK_IO_H_
#define PARTITA_FORMATS_IO_BULK_IO_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "formats/io/file.h"

namespace partita {

absl::Status ReadInPieces(const ReadableFile& file, uint64_t offset, std::span<char> out);
absl::Status AppendInPieces(WritableFile& file, std::string_view bytes);
uint32_t Crc32cInPieces(std::string_view bytes);

}  // namespace partita

#endif  // PARTITA_FORMATS_IO_BULK_IO_H_
