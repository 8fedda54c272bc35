// A record as one stream of bytes, of any length, in checksummed parts. Part 0
// is its head, which says how long it is, so a missing part is noticed too.

#ifndef PARTITA_SERVER_STATE_STORAGE_RECORD_H_
#define PARTITA_SERVER_STATE_STORAGE_RECORD_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "server/state/storage/storage.h"

namespace partita {

// Small enough to stay in the cache while it is checked and copied.
inline constexpr size_t kPartBytes = size_t{256} << 10;
// The overhead of storing a part and reading it back, counted in bytes. A record's weight is its
// size plus this overhead.
inline constexpr uint64_t kWeightOfPart = 1024;

struct RecordHead {
  friend bool operator==(const RecordHead&, const RecordHead&) = default;
  uint64_t Weight() const { return bytes + parts * kWeightOfPart; }

  uint64_t parts = 0;
  uint64_t bytes = 0;
  // The size of the record when it was last written whole, before any deltas were appended.
  uint64_t first_parts = 0;
  uint64_t first_bytes = 0;
};

// What is missing or fails its checksum is DATA_LOSS.
absl::Status ReadPart(Storage& storage, const RecordKey& key, uint64_t number, Part& part);
absl::StatusOr<RecordHead> ReadHead(Storage& storage, const RecordKey& key);
// Used within Storage::Write.
absl::Status WritePart(Storage& storage, const RecordKey& key, uint64_t number,
                       std::string_view bytes);
absl::Status WriteHead(Storage& storage, const RecordKey& key, const RecordHead& head);

// Writes a record as a stream, within Storage::Write. Finish reports the first failure.
class RecordWriter {
 public:
  static RecordWriter Replacing(Storage& storage, RecordKey key) {
    return {storage, std::move(key), {}};
  }
  static RecordWriter Appending(Storage& storage, RecordKey key, const RecordHead& head) {
    return {storage, std::move(key), head};
  }

  void Bytes(std::string_view bytes);
  void Number(uint64_t number);
  // Writes the length, and then the bytes.
  void String(std::string_view text);
  absl::Status Finish();
  // The head that Finish has stored.
  const RecordHead& head() const { return head_; }

 private:
  RecordWriter(Storage& storage, RecordKey key, RecordHead head)
      : storage_(&storage), key_(std::move(key)), head_(head), replaces_(head.parts == 0) {}

  void PutPart(std::string_view bytes);

  Storage* storage_;
  RecordKey key_;
  RecordHead head_;
  bool replaces_;
  std::string buffer_;
  absl::Status status_;
};

// Reads a record as a stream. Whatever is missing, malformed or fails its checksum is DATA_LOSS.
class RecordReader {
 public:
  static absl::StatusOr<RecordReader> Open(Storage& storage, RecordKey key);

  uint64_t remaining() const { return remaining_; }

  absl::Status Bytes(std::span<char> out);
  absl::StatusOr<uint64_t> Number();
  // Reads a count of items, and checks that at least one byte remains for each.
  absl::StatusOr<uint64_t> Count();
  absl::StatusOr<std::string> String();

 private:
  friend class RecordCompactor;

  RecordReader(Storage& storage, RecordKey key, uint64_t bytes)
      : storage_(&storage), key_(std::move(key)), remaining_(bytes) {}

  absl::Status NextPart();

  Storage* storage_;
  RecordKey key_;
  uint64_t remaining_;
  uint64_t number_ = 0;
  Part part_;
  size_t position_ = 0;
  // If this is set, all that is read is appended to it.
  std::string* copy_ = nullptr;
};

// For a record that is one string.
absl::Status WriteRecord(Storage& storage, RecordKey key, std::string_view content);
absl::StatusOr<std::string> ReadRecord(Storage& storage, RecordKey key);

// Used within the target's Write. A damaged record stays damaged.
absl::Status CopyRecords(Storage& source, std::span<const RecordKey> keys, Storage& target,
                         absl::FunctionRef<absl::Status()> keep_going);

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_STORAGE_RECORD_H_
