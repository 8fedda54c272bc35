#include "formats/records/tfrecord.h"

#include "formats/io/bytes.h"
#include "tensor/errors.h"

namespace partita {

absl::StatusOr<std::vector<std::string_view>> SplitRecords(std::string_view content) {
  ByteReader reader(content);
  // Both a record's length and its bytes are followed by their checksum.
  const auto take_checked = [&](uint64_t count) -> std::optional<std::string_view> {
    const std::optional<std::string_view> bytes = reader.Bytes(count);
    return bytes && reader.Fixed<uint32_t>() == MaskCrc(Crc32c(*bytes)) ? bytes : std::nullopt;
  };
  std::vector<std::string_view> records;
  while (!reader.rest().empty()) {
    const std::optional<std::string_view> length = take_checked(sizeof(uint64_t));
    const std::optional<std::string_view> record =
        length ? take_checked(ByteReader(*length).Fixed<uint64_t>().value_or(0)) : std::nullopt;
    if (!record)
      return DataLoss("record ", records.size() + 1, " is cut short, damaged or compressed");
    records.push_back(*record);
  }
  return records;
}

}  // namespace partita
