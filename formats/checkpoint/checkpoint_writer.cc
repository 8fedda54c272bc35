#include "formats/checkpoint/checkpoint_writer.h"

#include <filesystem>
#include <vector>

#include "compat/checkpoint.pb.h"
#include "formats/checkpoint/checkpoint_reader.h"
#include "formats/io/bulk_io.h"
#include "formats/io/bytes.h"
#include "formats/tensor/tensor_proto.h"
#include "tensor/errors.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

using Entry = tensorflow::BundleEntryProto;

Entry DescribeTensor(DType dtype, const Shape& shape) {
  Entry entry;
  entry.set_dtype(static_cast<tensorflow::DataType>(dtype));
  EncodeShape(shape, *entry.mutable_shape());
  return entry;
}

// Entries of one name can be combined only if both list slices of the same tensor.
absl::Status AddEntry(const std::string& key, const Entry& entry, SortedTable& index) {
  const auto [slot, is_new] = index.emplace(key, entry.SerializeAsString());
  if (is_new) return absl::OkStatus();
  Entry combined;
  if (!combined.ParseFromString(slot->second) || combined.slices().empty() ||
      entry.slices().empty()) {
    return InvalidArgument("'", EscapeInvalidUtf8(key), "' is saved twice");
  }
  if (combined.dtype() != entry.dtype() ||
      combined.shape().SerializeAsString() != entry.shape().SerializeAsString()) {
    return InvalidArgument("the slices of '", key, "' disagree on its dtype or shape");
  }
  combined.mutable_slices()->MergeFrom(entry.slices());
  slot->second = combined.SerializeAsString();
  return absl::OkStatus();
}

// This does not poll for an interrupt, because the data files have already been published and need
// their index.
absl::Status WriteIndex(const FileAccess& files, std::string_view prefix, int num_shards,
                        SortedTable& index) {
  tensorflow::BundleHeaderProto header;
  header.set_num_shards(num_shards);
  header.mutable_version()->set_producer(kCheckpointFormat);
  index[""] = header.SerializeAsString();
  ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> file,
                   files.Create(CheckpointIndexPath(prefix)));
  RETURN_IF_ERROR(file->Append(EncodeSortedTable(index)));
  return file->Publish();
}

// Returns the stored form of a string tensor, and its checksum. ParseStrings in
// checkpoint_reader.cc describes the layout.
std::pair<std::string, uint32_t> EncodeStrings(const Tensor& tensor) {
  std::string bytes;
  std::string fixed_lengths;
  for (const std::string& text : tensor.values<std::string>()) {
    PollInterrupt(std::ssize(text));
    AppendVarint(text.size(), bytes);
    AppendStringLength(text.size(), fixed_lengths);
  }
  const size_t lengths_end = bytes.size();
  const uint32_t lengths_crc = Crc32c(fixed_lengths);
  AppendFixed(MaskCrc(lengths_crc), bytes);
  for (const std::string& text : tensor.values<std::string>()) {
    PollInterrupt(std::ssize(text));
    bytes += text;
  }
  const uint32_t crc = Crc32c(std::string_view(bytes).substr(lengths_end), lengths_crc);
  return {std::move(bytes), crc};
}

std::string FolderOf(const std::string& prefix) {
  return std::filesystem::path(prefix).parent_path();
}

}  // namespace

absl::StatusOr<CheckpointWriter> CheckpointWriter::Create(const FileAccess& files,
                                                          std::string_view prefix) {
  CheckpointWriter writer;
  writer.files_ = &files;
  writer.prefix_ = prefix;
  ASSIGN_OR_RETURN(writer.data_, files.Create(CheckpointShardPath(prefix, 0, 1)));
  return writer;
}

absl::Status CheckpointWriter::Add(const std::string& name, const Tensor& tensor,
                                   const std::optional<TensorSlice>& slice) {
  if (name.empty()) return InvalidArgument("a tensor to save has no name");
  if (slice && slice->shape() != tensor.shape()) {
    return InvalidArgument("'", name, "' has shape ", tensor.shape(), ", but its slice has shape ",
                           slice->shape());
  }
  if (!slice || slice->full_shape == tensor.shape()) return AddData(name, tensor);
  Entry whole = DescribeTensor(tensor.dtype(), slice->full_shape);
  tensorflow::TensorSliceProto& part = *whole.add_slices();
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    tensorflow::TensorSliceProto::Extent& extent = *part.add_extent();
    extent.set_start(slice->starts[axis]);
    if (slice->lengths[axis] != TensorSlice::kWholeAxis) extent.set_length(slice->lengths[axis]);
  }
  RETURN_IF_ERROR(AddEntry(name, whole, index_));
  return AddData(slice->Key(name), tensor);
}

absl::Status CheckpointWriter::AddData(const std::string& key, const Tensor& tensor) {
  const bool is_plain = IsPlain(tensor.dtype());
  if (!is_plain && tensor.dtype() != DType::kString) {
    return Unimplemented("'", EscapeInvalidUtf8(key), "' is of dtype ", tensor.dtype(),
                         ", which cannot be saved");
  }
  const auto [strings, strings_crc] =
      is_plain ? std::pair<std::string, uint32_t>() : EncodeStrings(tensor);
  const std::string_view bytes = is_plain ? tensor.bytes() : std::string_view(strings);
  Entry entry = DescribeTensor(tensor.dtype(), tensor.shape());
  entry.set_offset(data_size_);
  entry.set_size(std::ssize(bytes));
  entry.set_crc32c(MaskCrc(is_plain ? InterruptibleCrc32c(bytes) : strings_crc));
  RETURN_IF_ERROR(AddEntry(key, entry, index_));
  data_size_ += std::ssize(bytes);
  return InterruptibleAppend(*data_, bytes);
}

absl::Status CheckpointWriter::Finish() {
  RETURN_IF_ERROR(data_->Publish());
  return WriteIndex(*files_, prefix_, 1, index_);
}

absl::Status MergeCheckpoints(const FileAccess& files, std::span<const std::string> prefixes,
                              const std::string& destination, const MergeOptions& options) {
  SortedTable index;
  std::vector<std::string> shards;
  std::vector<std::string> merged;
  for (const std::string& prefix : prefixes) {
    const absl::StatusOr<CheckpointReader> source =
        CheckpointReader::Open(files, prefix, HostAllocator::Default());
    if (options.allow_missing && absl::IsNotFound(source.status())) continue;
    RETURN_IF_ERROR(source.status());
    // Shards are only renamed, and the new index says that they are little-endian.
    if (source->byte_order() != std::endian::little)
      return Unimplemented("checkpoint '", prefix, "' is big-endian, so it cannot be merged");
    for (const auto& [key, bytes] : source->index()) {
      if (key.empty()) continue;
      Entry entry;
      if (!entry.ParseFromString(bytes))
        return DataLoss("an entry of checkpoint '", prefix, "' is malformed");
      if (entry.slices().empty())
        entry.set_shard_id(entry.shard_id() + static_cast<int>(shards.size()));
      RETURN_IF_ERROR(AddEntry(key, entry, index));
    }
    for (int shard = 0; shard < source->num_shards(); ++shard) {
      // Check that every shard exists before any is renamed.
      RETURN_IF_ERROR(
          files.Open(shards.emplace_back(CheckpointShardPath(prefix, shard, source->num_shards())))
              .status());
    }
    merged.push_back(prefix);
  }
  if (merged.empty()) return InvalidArgument("there is no checkpoint to merge");

  const int count = static_cast<int>(shards.size());
  for (int shard = 0; shard < count; ++shard) {
    RETURN_IF_ERROR(files.Rename(shards[shard], CheckpointShardPath(destination, shard, count)));
  }
  RETURN_IF_ERROR(WriteIndex(files, destination, count, index));
  // Failures to clean up are ignored, since leftover files do no harm.
  for (const std::string& prefix : merged) {
    if (std::filesystem::path(prefix).lexically_normal() ==
        std::filesystem::path(destination).lexically_normal())
      continue;
    files.Remove(CheckpointIndexPath(prefix)).IgnoreError();
    if (options.delete_old_folders) files.Remove(FolderOf(prefix)).IgnoreError();
  }
  return absl::OkStatus();
}

}  // namespace partita
