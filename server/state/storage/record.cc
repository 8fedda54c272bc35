#include "server/state/storage/record.h"

#include "formats/io/bytes.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// The checksum covers the key and the part's number, so that a misplaced part fails it too.
uint32_t Checksum(const RecordKey& key, uint64_t number, std::string_view bytes) {
  std::string place;
  AppendVarint(static_cast<uint64_t>(key.kind), place);
  AppendVarint(number, place);
  AppendVarint(key.container.size(), place);
  AppendVarint(key.name.size(), place);
  return Crc32c(bytes, Crc32c(key.name, Crc32c(key.container, Crc32c(place))));
}

}  // namespace

absl::Status ReadPart(Storage& storage, const RecordKey& key, uint64_t number, Part& part) {
  const absl::Status status = storage.Get(key, static_cast<int64_t>(number), part);
  if (!status.ok()) return absl::IsNotFound(status) ? DataLoss(status.message()) : status;
  if (part.checksum != Checksum(key, number, part.bytes))
    return DataLoss("part ", number, " fails its checksum");
  return absl::OkStatus();
}

absl::StatusOr<RecordHead> ReadHead(Storage& storage, const RecordKey& key) {
  Part part;
  RETURN_IF_ERROR(ReadPart(storage, key, 0, part));
  ByteReader reader(part.bytes);
  RecordHead head;
  for (uint64_t* field : {&head.parts, &head.bytes, &head.first_parts, &head.first_bytes}) {
    const std::optional<uint64_t> value = reader.Fixed<uint64_t>();
    if (!value) return DataLoss("its head is malformed");
    *field = *value;
  }
  return head;
}

absl::Status WritePart(Storage& storage, const RecordKey& key, uint64_t number,
                       std::string_view bytes) {
  return storage.Put(key, static_cast<int64_t>(number), bytes, Checksum(key, number, bytes));
}

absl::Status WriteHead(Storage& storage, const RecordKey& key, const RecordHead& head) {
  std::string bytes;
  for (const uint64_t field : {head.parts, head.bytes, head.first_parts, head.first_bytes})
    AppendFixed(field, bytes);
  return WritePart(storage, key, 0, bytes);
}

void RecordWriter::PutPart(std::string_view bytes) {
  ++head_.parts;
  head_.bytes += bytes.size();
  if (status_.ok()) status_ = WritePart(*storage_, key_, head_.parts, bytes);
}

void RecordWriter::Bytes(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, kPartBytes - buffer_.size());
    bytes.remove_prefix(piece.size());
    if (piece.size() == kPartBytes) {
      PutPart(piece);
    } else if (buffer_.append(piece).size() == kPartBytes) {
      PutPart(buffer_);
      buffer_.clear();
    }
  }
}

void RecordWriter::Number(uint64_t number) {
  constexpr size_t kLongest = 10;
  if (buffer_.size() + kLongest < kPartBytes) return AppendVarint(number, buffer_);
  std::string bytes;
  AppendVarint(number, bytes);
  Bytes(bytes);
}

void RecordWriter::String(std::string_view text) {
  Number(text.size());
  Bytes(text);
}

absl::Status RecordWriter::Finish() {
  if (!buffer_.empty()) PutPart(buffer_);
  RETURN_IF_ERROR(status_);
  if (replaces_) {
    head_.first_parts = head_.parts;
    head_.first_bytes = head_.bytes;
    RETURN_IF_ERROR(storage_->Erase(key_, static_cast<int64_t>(head_.parts) + 1));
  }
  return WriteHead(*storage_, key_, head_);
}

absl::StatusOr<RecordReader> RecordReader::Open(Storage& storage, RecordKey key) {
  ASSIGN_OR_RETURN(const RecordHead head, ReadHead(storage, key));
  return RecordReader(storage, std::move(key), head.bytes);
}

absl::Status RecordReader::NextPart() {
  position_ = 0;
  return ReadPart(*storage_, key_, ++number_, part_);
}

absl::Status RecordReader::Bytes(std::span<char> out) {
  if (out.size() > remaining_) return DataLoss("it ends too early");
  remaining_ -= out.size();
  while (!out.empty()) {
    if (position_ == part_.bytes.size()) RETURN_IF_ERROR(NextPart());
    const size_t copied = part_.bytes.copy(out.data(), out.size(), position_);
    if (copy_ != nullptr) copy_->append(out.data(), copied);
    position_ += copied;
    out = out.subspan(copied);
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> RecordReader::Number() {
  std::string bytes;
  do {
    bytes += '\0';
    RETURN_IF_ERROR(Bytes({&bytes.back(), 1}));
  } while ((bytes.back() & 0x80) != 0 && bytes.size() < 10);
  const std::optional<uint64_t> number = ByteReader(bytes).Varint();
  if (!number) return DataLoss("a number is malformed");
  return *number;
}

absl::StatusOr<uint64_t> RecordReader::Count() {
  ASSIGN_OR_RETURN(const uint64_t count, Number());
  if (count > remaining_) return DataLoss("it ends too early");
  return count;
}

absl::StatusOr<std::string> RecordReader::String() {
  ASSIGN_OR_RETURN(const uint64_t size, Count());
  std::string text(size, '\0');
  RETURN_IF_ERROR(Bytes(text));
  return text;
}

absl::Status WriteRecord(Storage& storage, RecordKey key, std::string_view content) {
  RecordWriter writer = RecordWriter::Replacing(storage, std::move(key));
  writer.String(content);
  return writer.Finish();
}

absl::StatusOr<std::string> ReadRecord(Storage& storage, RecordKey key) {
  ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Open(storage, std::move(key)));
  return reader.String();
}

absl::Status CopyRecords(Storage& source, std::span<const RecordKey> keys, Storage& target,
                         absl::FunctionRef<absl::Status()> keep_going) {
  for (const RecordKey& key : keys) {
    if (key.kind == RecordKind::kProbe) continue;
    for (int64_t number = 0;; ++number) {
      RETURN_IF_ERROR(keep_going());
      Part part;
      const absl::Status status = source.Get(key, number, part);
      if (absl::IsNotFound(status) && number > 0) break;
      // A missing head is copied as an empty one, so that the record does not vanish.
      if (!absl::IsNotFound(status)) RETURN_IF_ERROR(status);
      RETURN_IF_ERROR(target.Put(key, number, part.bytes, part.checksum));
    }
  }
  return absl::OkStatus();
}

}  // namespace partita
