#include "formats/checkpoint/sorted_table.h"

#include <snappy.h>

#include <algorithm>
#include <vector>

#include "formats/io/bytes.h"
#include "tensor/errors.h"

namespace partita {
namespace {

constexpr uint64_t kMagic = 0xdb4775248b80fb57;
constexpr size_t kFooterSize = 48;
constexpr size_t kFooterHandlesSize = 40;
// Each block is followed by its compression type and a checksum.
constexpr size_t kTrailerSize = 5;
enum Compression : uint8_t { kNone = 0, kSnappy = 1 };
// Prefix compression and Snappy let a real table expand to at most a few tens of times its file's
// size. A file that expands further was made to exhaust memory.
constexpr size_t kMostExpansion = 64;

class TableParser {
 public:
  explicit TableParser(std::string_view file)
      : file_(file), budget_(file.size() * kMostExpansion) {}

  // Adds the entries of the block that the next handle in `handles` points at.
  absl::Status ReadBlock(ByteReader& handles, SortedTable& entries) {
    std::string uncompressed;
    ASSIGN_OR_RETURN(const std::string_view block, FindBlock(handles, uncompressed));
    if (block.size() < sizeof(uint32_t)) return DataLoss("a block is too short");
    const uint64_t restarts =
        *ByteReader(block.substr(block.size() - sizeof(uint32_t))).Fixed<uint32_t>();
    const uint64_t tail = (restarts + 1) * sizeof(uint32_t);
    if (tail > block.size()) return DataLoss("a block is too short");

    ByteReader reader(block.substr(0, block.size() - tail));
    std::string key;
    while (!reader.rest().empty()) {
      const std::optional<uint64_t> shared = reader.Varint();
      const std::optional<uint64_t> suffix_size = reader.Varint();
      const std::optional<uint64_t> value_size = reader.Varint();
      if (!shared || !suffix_size || !value_size || *shared > key.size())
        return DataLoss("an entry is malformed");
      const std::optional<std::string_view> suffix = reader.Bytes(*suffix_size);
      const std::optional<std::string_view> value = reader.Bytes(*value_size);
      if (!suffix || !value) return DataLoss("an entry runs past its block");
      key.resize(*shared);
      key += *suffix;
      RETURN_IF_ERROR(Spend(key.size()));
      entries.insert_or_assign(entries.end(), key, std::string(*value));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Spend(size_t bytes) {
    if (bytes > budget_) return DataLoss("it holds far more than its size allows");
    budget_ -= bytes;
    return absl::OkStatus();
  }

  absl::Status Uncompress(std::string_view block, std::string& out) {
    size_t size = 0;
    if (snappy::GetUncompressedLength(block.data(), block.size(), &size)) {
      RETURN_IF_ERROR(Spend(size));
      if (snappy::Uncompress(block.data(), block.size(), &out)) return absl::OkStatus();
    }
    return DataLoss("a block is not valid Snappy data");
  }

  // The result lies in the file or, if the block is compressed, in `uncompressed`.
  absl::StatusOr<std::string_view> FindBlock(ByteReader& handles, std::string& uncompressed) {
    const std::optional<uint64_t> offset = handles.Varint();
    const std::optional<uint64_t> size = handles.Varint();
    ByteReader reader(file_);
    if (!offset || !size || !reader.Bytes(*offset) || !reader.Bytes(*size) ||
        reader.rest().size() < kTrailerSize) {
      return DataLoss("a block lies outside the file");
    }
    RETURN_IF_ERROR(Spend(*size));
    const uint8_t compression = *reader.Fixed<uint8_t>();
    if (MaskCrc(Crc32c(file_.substr(*offset, *size + 1))) != reader.Fixed<uint32_t>()) {
      return DataLoss("the block at byte ", *offset, " fails its checksum");
    }
    const std::string_view block = file_.substr(*offset, *size);
    if (compression == kNone) return block;
    if (compression != kSnappy)
      return DataLoss("a block has the unknown compression type ", int{compression});
    RETURN_IF_ERROR(Uncompress(block, uncompressed));
    return std::string_view(uncompressed);
  }

  std::string_view file_;
  size_t budget_;
};

class BlockBuilder {
 public:
  // One key in every `restart_interval` is written without prefix compression, so that readers can
  // use binary search.
  explicit BlockBuilder(int restart_interval) : restart_interval_(restart_interval) {}

  size_t size() const { return bytes_.size(); }

  // The key must outlive the block.
  void Add(std::string_view key, std::string_view value) {
    size_t shared = std::ranges::mismatch(key, last_key_).in1 - key.begin();
    if (count_++ % restart_interval_ == 0) {
      shared = 0;
      if (count_ > 1) restarts_.push_back(static_cast<uint32_t>(bytes_.size()));
    }
    for (const size_t number : {shared, key.size() - shared, value.size()})
      AppendVarint(number, bytes_);
    absl::StrAppend(&bytes_, key.substr(shared), value);
    last_key_ = key;
  }

  // Moves the block to the end of the file, and returns its handle.
  std::string Finish(std::string& file) {
    for (const uint32_t restart : restarts_) AppendFixed(restart, bytes_);
    AppendFixed(static_cast<uint32_t>(restarts_.size()), bytes_);
    std::string handle;
    AppendVarint(file.size(), handle);
    AppendVarint(bytes_.size(), handle);
    AppendFixed(kNone, bytes_);
    file += bytes_;
    AppendFixed(MaskCrc(Crc32c(bytes_)), file);
    *this = BlockBuilder(restart_interval_);
    return handle;
  }

 private:
  int restart_interval_;
  int count_ = 0;
  std::string bytes_;
  std::string_view last_key_;
  std::vector<uint32_t> restarts_ = {0};
};

}  // namespace

std::string EncodeSortedTable(const SortedTable& table) {
  constexpr size_t kBlockSize = size_t{256} << 10;
  std::string file;
  BlockBuilder block(16);
  BlockBuilder index(1);
  size_t left = table.size();
  for (const auto& [key, value] : table) {
    block.Add(key, value);
    if (--left == 0 || block.size() >= kBlockSize) index.Add(key, block.Finish(file));
  }
  std::string footer = BlockBuilder(1).Finish(file);
  footer += index.Finish(file);
  footer.resize(kFooterHandlesSize);
  AppendFixed(kMagic, footer);
  return file + footer;
}

absl::StatusOr<SortedTable> ParseSortedTable(std::string_view file) {
  if (file.size() < kFooterSize) return DataLoss("it is too short to be an index");
  const std::string_view footer = file.substr(file.size() - kFooterSize);
  if (ByteReader(footer.substr(kFooterHandlesSize)).Fixed<uint64_t>() != kMagic) {
    return DataLoss("it does not end as an index does");
  }
  ByteReader handles(footer);
  TableParser parser(file);
  SortedTable meta_index;
  SortedTable index;
  RETURN_IF_ERROR(parser.ReadBlock(handles, meta_index));
  RETURN_IF_ERROR(parser.ReadBlock(handles, index));
  SortedTable table;
  for (const auto& [last_key, handle] : index) {
    ByteReader block_handle(handle);
    RETURN_IF_ERROR(parser.ReadBlock(block_handle, table));
  }
  return table;
}

}  // namespace partita
