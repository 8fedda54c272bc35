#ifndef PARTITA_FORMATS_CHECKPOINT_CHECKPOINT_READER_H_
#define PARTITA_FORMATS_CHECKPOINT_CHECKPOINT_READER_H_

#include <bit>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/checkpoint/checkpoint_layout.h"
#include "formats/checkpoint/sorted_table.h"
#include "formats/io/file.h"
#include "tensor/tensor.h"

namespace tensorflow {
class BundleEntryProto;
}  // namespace tensorflow

namespace partita {

// Reads a TensorFlow checkpoint (a tensor bundle), which is PREFIX.index and its data shards. Every
// tensor is checked against its checksum. It is not thread-safe.
class CheckpointReader {
 public:
  static absl::StatusOr<CheckpointReader> Open(const FileAccess& files, std::string_view prefix,
                                               Allocator& allocator);

  const SortedTable& index() const { return index_; }
  int num_shards() const { return num_shards_; }
  // The byte order of the machine that wrote the data shards.
  std::endian byte_order() const { return byte_order_; }
  // The tensors' names, in order.
  std::vector<std::string> Names() const;

  // The whole tensor or a slice of it, however it was sliced when saved.
  absl::StatusOr<Tensor> Read(std::string_view name,
                              const std::optional<TensorSlice>& slice = std::nullopt);

 private:
  using Entry = tensorflow::BundleEntryProto;

  CheckpointReader() = default;

  absl::StatusOr<Entry> FindEntry(std::string_view key) const;
  absl::StatusOr<Tensor> ReadSlice(std::string_view name, const std::optional<TensorSlice>& slice);
  absl::StatusOr<Tensor> ReadData(const Entry& entry);
  absl::StatusOr<const ReadableFile*> Shard(int shard);

  const FileAccess* files_ = nullptr;
  Allocator* allocator_ = nullptr;
  std::string prefix_;
  int num_shards_ = 0;
  std::endian byte_order_ = std::endian::little;
  SortedTable index_;
  std::map<int, std::unique_ptr<ReadableFile>> shards_;
};

}  // namespace partita

#endif  // PARTITA_FORMATS_CHECKPOINT_CHECKPOINT_READER_H_
