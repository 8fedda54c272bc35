#ifndef PARTITA_FORMATS_CHECKPOINT_CHECKPOINT_WRITER_H_
#define PARTITA_FORMATS_CHECKPOINT_CHECKPOINT_WRITER_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "formats/checkpoint/checkpoint_layout.h"
#include "formats/checkpoint/sorted_table.h"
#include "formats/io/file.h"
#include "tensor/tensor.h"

namespace partita {

// Writes a TensorFlow checkpoint of one shard. No file appears before Finish.
class CheckpointWriter {
 public:
  static absl::StatusOr<CheckpointWriter> Create(const FileAccess& files, std::string_view prefix);

  // With a slice, the tensor is that part of a larger one.
  absl::Status Add(const std::string& name, const Tensor& tensor,
                   const std::optional<TensorSlice>& slice = std::nullopt);
  absl::Status Finish();

 private:
  CheckpointWriter() = default;

  absl::Status AddData(const std::string& key, const Tensor& tensor);

  const FileAccess* files_ = nullptr;
  std::string prefix_;
  std::unique_ptr<WritableFile> data_;
  int64_t data_size_ = 0;
  SortedTable index_;
};

struct MergeOptions {
  bool delete_old_folders = true;
  bool allow_missing = false;
};

// Merges checkpoints as MergeV2Checkpoints does: their data files are renamed to be the shards of
// `destination`, which gets a combined index.
absl::Status MergeCheckpoints(const FileAccess& files, std::span<const std::string> prefixes,
                              const std::string& destination, const MergeOptions& options);

}  // namespace partita

#endif  // PARTITA_FORMATS_CHECKPOINT_CHECKPOINT_WRITER_H_
