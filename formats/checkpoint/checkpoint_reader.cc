#include "formats/checkpoint/checkpoint_reader.h"

#include <algorithm>

#include "compat/checkpoint.pb.h"
#include "formats/io/bulk_io.h"
#include "formats/io/bytes.h"
#include "formats/tensor/tensor_bytes.h"
#include "formats/tensor/tensor_proto.h"
#include "tensor/errors.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

absl::Status ChecksumFailure() { return DataLoss("its data fails its checksum"); }

// A string tensor is stored as the lengths in varints, a checksum of the lengths, and then the
// bytes. That checksum and the entry's both take each length as a fixed-width integer in the
// writer's byte order.
absl::StatusOr<Tensor> ParseStrings(std::string_view bytes, const Shape& shape, uint32_t checksum,
                                    std::endian byte_order, Allocator& allocator) {
  ByteReader reader(bytes);
  std::vector<uint64_t> lengths;
  std::string fixed_lengths;
  for (int64_t i = 0; i < shape.num_elements(); ++i) {
    PollInterrupt();
    const std::optional<uint64_t> length = reader.Varint();
    if (!length) return ChecksumFailure();
    lengths.push_back(*length);
    const int64_t start = std::ssize(fixed_lengths);
    AppendStringLength(*length, fixed_lengths);
    if (byte_order == std::endian::big)
      std::reverse(fixed_lengths.begin() + start, fixed_lengths.end());
  }
  if (MaskCrc(Crc32c(reader.rest(), Crc32c(fixed_lengths))) != checksum ||
      !reader.Fixed<uint32_t>()) {
    return ChecksumFailure();
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(allocator, DType::kString, shape));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    PollInterrupt();
    const std::optional<std::string_view> text = reader.Bytes(lengths[i]);
    if (!text) return DataLoss("a string runs past its data");
    tensor.mutable_data<std::string>()[i] = *text;
  }
  return tensor;
}

absl::StatusOr<TensorSlice> DecodeSlice(const tensorflow::TensorSliceProto& proto,
                                        const Shape& full_shape) {
  Dims starts;
  Dims lengths;
  for (const auto& extent : proto.extent()) {
    starts.push_back(extent.start());
    lengths.push_back(extent.has_length() ? extent.length() : TensorSlice::kWholeAxis);
  }
  return TensorSlice::Create(full_shape, starts, lengths);
}

// Returns the region that two slices share, which may be empty.
TensorSlice Intersect(const TensorSlice& a, const TensorSlice& b) {
  const Shape a_shape = a.shape();
  const Shape b_shape = b.shape();
  TensorSlice both = a;
  for (int axis = 0; axis < a_shape.rank(); ++axis) {
    both.starts[axis] = std::max(a.starts[axis], b.starts[axis]);
    const int64_t end = std::min(a.starts[axis] + a_shape[axis], b.starts[axis] + b_shape[axis]);
    both.lengths[axis] = std::max<int64_t>(end - both.starts[axis], 0);
  }
  return both;
}

// Copies the region `box`, which must not be empty, between two tensors whose slices both contain
// it.
void CopyBox(const TensorSlice& box, const Tensor& from, const TensorSlice& from_slice, Tensor& to,
             const TensorSlice& to_slice) {
  const Shape shape = box.shape();
  const Dims from_strides = from.shape().Strides();
  const Dims to_strides = to.shape().Strides();
  const size_t width = DTypeSize(to.dtype());
  const int64_t run = shape.rank() == 0 ? 1 : shape[-1];
  for (int64_t first = 0; first < shape.num_elements(); first += run) {
    PollInterrupt(run);
    int64_t from_offset = 0;
    int64_t to_offset = 0;
    int64_t rest = first;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      const int64_t position = box.starts[axis] + rest % shape[axis];
      rest /= shape[axis];
      from_offset += (position - from_slice.starts[axis]) * from_strides[axis];
      to_offset += (position - to_slice.starts[axis]) * to_strides[axis];
    }
    CopyElements(to.dtype(), from.data() + from_offset * width,
                 to.mutable_data() + to_offset * width, run);
  }
}

}  // namespace

absl::StatusOr<CheckpointReader> CheckpointReader::Open(const FileAccess& files,
                                                        std::string_view prefix,
                                                        Allocator& allocator) {
  const std::string path = CheckpointIndexPath(prefix);
  ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, files.Open(path));
  ASSIGN_OR_RETURN(const std::string bytes, file->ReadAll(allocator.available()));
  absl::StatusOr<SortedTable> index = ParseSortedTable(bytes);
  RETURN_IF_ERROR(WithContext(index.status(), "cannot read '", path, "'"));

  tensorflow::BundleHeaderProto header;
  const auto header_entry = index->find("");
  if (header_entry == index->end() || !header.ParseFromString(header_entry->second)) {
    return DataLoss("'", path, "' has no checkpoint header");
  }
  if (header.version().min_consumer() > kCheckpointFormat) {
    return Unimplemented("'", path, "' needs checkpoint format ", header.version().min_consumer());
  }
  CheckpointReader reader;
  reader.files_ = &files;
  reader.allocator_ = &allocator;
  reader.prefix_ = prefix;
  reader.num_shards_ = header.num_shards();
  if (header.endianness() == tensorflow::BundleHeaderProto::BIG)
    reader.byte_order_ = std::endian::big;
  reader.index_ = *std::move(index);
  return reader;
}

std::vector<std::string> CheckpointReader::Names() const {
  std::vector<std::string> names;
  for (const auto& [key, value] : index_) {
    if (!key.empty() && key[0] != '\0') names.push_back(key);
  }
  return names;
}

absl::StatusOr<Tensor> CheckpointReader::Read(std::string_view name,
                                              const std::optional<TensorSlice>& slice) {
  absl::StatusOr<Tensor> tensor = ReadSlice(name, slice);
  RETURN_IF_ERROR(
      WithContext(tensor.status(), "cannot read '", name, "' from checkpoint '", prefix_, "'"));
  return tensor;
}

absl::StatusOr<CheckpointReader::Entry> CheckpointReader::FindEntry(std::string_view key) const {
  const auto found = index_.find(key);
  if (key.empty() || found == index_.end()) return NotFound("it is not in the checkpoint");
  Entry entry;
  if (!entry.ParseFromString(found->second)) return DataLoss("its entry is malformed");
  return entry;
}

absl::StatusOr<Tensor> CheckpointReader::ReadSlice(std::string_view name,
                                                   const std::optional<TensorSlice>& slice) {
  ASSIGN_OR_RETURN(const Entry entry, FindEntry(name));
  if (!slice && entry.slices().empty()) return ReadData(entry);
  ASSIGN_OR_RETURN(const DType dtype, DecodeDType(entry.dtype()));
  ASSIGN_OR_RETURN(const Shape full_shape, DecodeShape(entry.shape()));
  const TensorSlice wanted = slice.value_or(TensorSlice::Whole(full_shape));
  if (wanted.full_shape != full_shape)
    return InvalidArgument("it has shape ", full_shape, ", not ", wanted.full_shape);

  ASSIGN_OR_RETURN(Tensor result, Tensor::Zeros(*allocator_, dtype, wanted.shape()));
  int64_t covered = 0;
  const auto copy_part = [&](const TensorSlice& part, std::string_view key) -> absl::Status {
    const TensorSlice box = Intersect(part, wanted);
    if (box.shape().num_elements() == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Entry part_entry, FindEntry(key));
    ASSIGN_OR_RETURN(const Tensor values, ReadData(part_entry));
    if (values.dtype() != dtype || values.shape() != part.shape())
      return DataLoss("a slice does not match its entry");
    CopyBox(box, values, part, result, wanted);
    covered += box.shape().num_elements();
    return absl::OkStatus();
  };
  if (entry.slices().empty()) RETURN_IF_ERROR(copy_part(TensorSlice::Whole(full_shape), name));
  for (const tensorflow::TensorSliceProto& proto : entry.slices()) {
    ASSIGN_OR_RETURN(const TensorSlice part, DecodeSlice(proto, full_shape));
    RETURN_IF_ERROR(copy_part(part, part.Key(name)));
  }
  if (covered != result.size())
    return InvalidArgument("its saved slices do not cover the part that is wanted");
  return result;
}

absl::StatusOr<const ReadableFile*> CheckpointReader::Shard(int shard) {
  if (shard < 0 || shard >= num_shards_)
    return DataLoss("it is in shard ", shard, " of ", num_shards_);
  std::unique_ptr<ReadableFile>& file = shards_[shard];
  if (file == nullptr) {
    ASSIGN_OR_RETURN(file, files_->Open(CheckpointShardPath(prefix_, shard, num_shards_)));
  }
  return file.get();
}

absl::StatusOr<Tensor> CheckpointReader::ReadData(const Entry& entry) {
  ASSIGN_OR_RETURN(const DType dtype, DecodeDType(entry.dtype()));
  ASSIGN_OR_RETURN(const Shape shape, DecodeShape(entry.shape()));
  ASSIGN_OR_RETURN(const ReadableFile* file, Shard(entry.shard_id()));
  const auto offset = static_cast<uint64_t>(entry.offset());
  const auto size = static_cast<uint64_t>(entry.size());
  if (offset > file->size() || size > file->size() - offset)
    return DataLoss("its data lies past the end of its shard");

  if (dtype == DType::kString) {
    ASSIGN_OR_RETURN(Tensor bytes, Tensor::Allocate(*allocator_, DType::kUInt8, {entry.size()}));
    RETURN_IF_ERROR(InterruptibleRead(*file, offset, {bytes.mutable_data<char>(), size}));
    return ParseStrings(bytes.bytes(), shape, entry.crc32c(), byte_order_, *allocator_);
  }
  if (!IsPlain(dtype)) return Unimplemented("tensors of dtype ", dtype, " cannot be restored");
  if (size != shape.num_elements() * DTypeSize(dtype))
    return DataLoss(size, " bytes are not a tensor of ", dtype, shape);
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(*allocator_, dtype, shape));
  RETURN_IF_ERROR(InterruptibleRead(*file, offset, {tensor.mutable_data<char>(), size}));
  if (MaskCrc(InterruptibleCrc32c(tensor.bytes())) != entry.crc32c()) return ChecksumFailure();
  if (byte_order_ == std::endian::big) SwapByteOrder(tensor);
  NormalizeBools(tensor);
  return tensor;
}

}  // namespace partita
