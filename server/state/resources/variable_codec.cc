#include "server/state/resources/variable_codec.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "kernels/resources/variable_state.h"
#include "server/state/resources/tensor_codec.h"
#include "server/state/storage/record_compactor.h"
#include "tensor/errors.h"

namespace partita {
namespace {

absl::Status ApplyRows(RecordReader& in, Allocator& allocator, Tensor& value) {
  ASSIGN_OR_RETURN(const Tensor rows, ReadTensor(in, allocator));
  ASSIGN_OR_RETURN(const Tensor values, ReadTensor(in, allocator));
  const auto in_range = [&](int64_t row) { return row >= 0 && row < value.dim(0); };
  if (value.rank() == 0 || rows.dtype() != DType::kInt64 || values.dtype() != value.dtype() ||
      values.shape().dims() != Dims{rows.size(), value.shape().Product(1, value.rank())} ||
      !std::ranges::all_of(rows.values<int64_t>(), in_range)) {
    return DataLoss("a change does not fit its variable");
  }
  ScatterRows(values, rows.values<int64_t>(), value);
  return absl::OkStatus();
}

absl::Status SkipRowChange(RecordReader& in) {
  RETURN_IF_ERROR(ReadTensor(in, HostAllocator::Default()).status());
  return ReadTensor(in, HostAllocator::Default()).status();
}

// Returns the rows that hold that range of the variable's bytes, and the offset of the first row.
absl::StatusOr<std::pair<Tensor, uint64_t>> RowsCovering(const VariableState& variable,
                                                         uint64_t begin, uint64_t end) {
  const Shape& shape = variable.shape();
  const int64_t row_size = shape.Product(1, shape.rank());
  const uint64_t row_bytes = row_size * DTypeSize(variable.dtype());
  const uint64_t first = begin / row_bytes;
  std::vector<int64_t> rows((end + row_bytes - 1) / row_bytes - first);
  std::iota(rows.begin(), rows.end(), first);
  ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(HostAllocator::Default(), variable.dtype(),
                                                   {std::ssize(rows), row_size}));
  variable.ReadRows(rows, values);
  return std::pair(std::move(values), first * row_bytes);
}

// First overwrites the whole value at the front of the record with the current elements. That is
// safe at any time, because the latest patch of a changed row is still applied on top. The patches
// from before the compaction are then redundant, and are dropped, oldest first.
class VariableCompaction final : public Compaction {
 public:
  explicit VariableCompaction(const RecordHead& head)
      : compactor_(head.first_parts + 1, head.parts) {}

  absl::StatusOr<bool> Step(Storage& storage, const RecordKey& key, const ResourceState& state,
                            uint64_t budget, RecordHead& head) override {
    if (refreshed_parts_ != head.first_parts) {
      RETURN_IF_ERROR(
          Refresh(storage, key, static_cast<const VariableState&>(state), budget, head));
      return false;
    }
    const auto keep = [](RecordReader& in) -> absl::StatusOr<bool> {
      RETURN_IF_ERROR(SkipRowChange(in));
      return false;
    };
    return compactor_.Step(storage, key, budget, keep, head);
  }

 private:
  absl::Status Refresh(Storage& storage, const RecordKey& key, const VariableState& variable,
                       uint64_t budget, const RecordHead& head) {
    const uint64_t size = variable.shape().num_elements() * DTypeSize(variable.dtype());
    if (size > head.first_bytes) return DataLoss("it is smaller than its variable");
    // The elements come last, after a tag and a shape.
    const auto among_elements = [&, start = head.first_bytes - size](uint64_t offset) {
      return std::clamp(offset, start, head.first_bytes) - start;
    };
    uint64_t& offset = refreshed_bytes_;
    const uint64_t stop = offset + budget;
    ASSIGN_OR_RETURN(const auto rows, RowsCovering(variable, among_elements(offset),
                                                   among_elements(stop + kPartBytes)));
    for (Part part; offset < stop && refreshed_parts_ < head.first_parts;) {
      RETURN_IF_ERROR(ReadPart(storage, key, ++refreshed_parts_, part));
      const uint64_t begin = among_elements(offset);
      offset += part.bytes.size();
      if (offset > head.first_bytes || part.bytes.size() > kPartBytes)
        return DataLoss("its parts do not fit its head");
      const std::string_view present =
          rows.first.bytes().substr(begin - rows.second, among_elements(offset) - begin);
      if (part.bytes.ends_with(present)) continue;
      present.copy(part.bytes.data() + part.bytes.size() - present.size(), present.size());
      RETURN_IF_ERROR(WritePart(storage, key, refreshed_parts_, part.bytes));
    }
    return absl::OkStatus();
  }

  RecordCompactor compactor_;
  // How much of the whole value has been brought up to date.
  uint64_t refreshed_parts_ = 0;
  uint64_t refreshed_bytes_ = 0;
};

class VariableRecordCodec final : public ResourceCodec, public DeltaCodec {
 public:
  absl::Status Write(const ResourceState& state, RecordWriter& out) const override {
    // A copy is rare, and must not fail because calls have used up the memory budget.
    ASSIGN_OR_RETURN(const Tensor value,
                     static_cast<const VariableState&>(state).Read(HostAllocator::Default()));
    WriteTag(ResourceTag::kVariable, out);
    WriteTensor(value, out);
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<const ResourceState>> Read(ResourceTag /*tag*/, RecordReader& in,
                                                            Allocator& allocator) const override {
    ASSIGN_OR_RETURN(Tensor value, ReadTensor(in, allocator));
    if (!value.valid()) return DataLoss("it has no value");
    while (in.remaining() > 0) RETURN_IF_ERROR(ApplyRows(in, allocator, value));
    return std::make_shared<const VariableState>(std::move(value));
  }

  const DeltaCodec* deltas() const override { return this; }

  // Splits the patch into changes of about one part each, because a step of compaction cannot stop
  // within a change.
  void WriteDelta(const ResourceDelta& delta, RecordWriter& out) const override {
    const auto& patch = static_cast<const RowPatch&>(delta);
    const std::span<const int64_t> rows = patch.rows();
    if (rows.empty()) return;
    const Tensor values = patch.Values();
    const size_t most = 1 + kPartBytes / (sizeof(int64_t) + values.byte_size() / rows.size());
    for (size_t first = 0; first < rows.size(); first += most) {
      const std::span<const int64_t> some =
          rows.subspan(first, std::min(most, rows.size() - first));
      WriteTensor(Tensor::Of<int64_t>({std::ssize(some)}, some), out);
      WriteTensor(values.View(static_cast<int64_t>(first) * values.dim(1),
                              {std::ssize(some), values.dim(1)}),
                  out);
    }
  }

  uint64_t EncodedBytes(const ResourceDelta& delta) const override {
    const auto& patch = static_cast<const RowPatch&>(delta);
    return patch.rows().size() * (sizeof(int64_t) + patch.row_bytes());
  }

  uint64_t LiveBytes(const ResourceState& /*state*/, const RecordHead& head) const override {
    return head.first_bytes;
  }

  // Each element must have a fixed place in the record, and be readable without the rest.
  bool CanCompact(const ResourceState& state) const override {
    const auto& variable = static_cast<const VariableState&>(state);
    return IsPlain(variable.dtype()) && variable.is_on_host();
  }

  std::unique_ptr<Compaction> StartCompaction(const RecordHead& head) const override {
    return std::make_unique<VariableCompaction>(head);
  }
};

}  // namespace

const ResourceCodec& VariableCodec() {
  static const absl::NoDestructor<VariableRecordCodec> codec;
  return *codec;
}

}  // namespace partita
