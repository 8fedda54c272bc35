#include "server/state/resources/resource_codec.h"

#include "kernels/resources/table_state.h"
#include "kernels/resources/variable_state.h"
#include "server/state/resources/tensor_codec.h"
#include "server/state/transaction/request_log.h"
#include "tensor/errors.h"

namespace partita {
namespace {

using StatePointer = std::shared_ptr<const ResourceState>;

// The numbers are stored.
enum class Tag : uint8_t { kVariable = 1, kTable = 2, kReply = 3, kVectorTable = 4 };

// A key's length, the mark of a value, and the value's length.
constexpr uint64_t kBytesAroundEntry = 3;

void WriteTag(Tag tag, RecordWriter& out) { out.Number(static_cast<uint64_t>(tag)); }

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

// In changes of about a part each, since a step of compaction cannot stop within one.
void WriteRows(const RowPatch& patch, RecordWriter& out) {
  const std::span<const int64_t> rows = patch.rows();
  if (rows.empty()) return;
  const Tensor values = patch.Values();
  const size_t most = 1 + kPartBytes / (sizeof(int64_t) + values.byte_size() / rows.size());
  for (size_t first = 0; first < rows.size(); first += most) {
    const std::span<const int64_t> some = rows.subspan(first, std::min(most, rows.size() - first));
    WriteTensor(Tensor::Of<int64_t>({std::ssize(some)}, some), out);
    WriteTensor(
        values.View(static_cast<int64_t>(first) * values.dim(1), {std::ssize(some), values.dim(1)}),
        out);
  }
}

absl::StatusOr<StatePointer> ReadVariable(RecordReader& in, Allocator& allocator) {
  ASSIGN_OR_RETURN(Tensor value, ReadTensor(in, allocator));
  if (!value.valid()) return DataLoss("it has no value");
  while (in.remaining() > 0) RETURN_IF_ERROR(ApplyRows(in, allocator, value));
  return std::make_shared<const VariableState>(std::move(value));
}

void WriteKeyChange(const std::string& key, const std::string* value, RecordWriter& out) {
  out.String(key);
  out.Number(value != nullptr ? 1 : 0);
  if (value != nullptr) out.String(*value);
}

void WriteTable(const Table& table, RecordWriter& out) {
  const TableSpec& spec = table.spec();
  if (spec.key_shape.rank() == 0) {
    WriteTag(Tag::kTable, out);
  } else {
    WriteTag(Tag::kVectorTable, out);
    WriteDims(spec.key_shape.dims(), out);
  }
  out.Number(static_cast<uint64_t>(spec.key_dtype));
  out.Number(static_cast<uint64_t>(spec.value_dtype));
  WriteDims(spec.value_shape.dims(), out);
  out.Number(spec.is_mutable ? 1 : 0);
  table.ForEach([&](const Table::Entry& entry) { WriteKeyChange(entry.key, &entry.value, out); });
}

absl::StatusOr<TableSpec> ReadTableSpec(RecordReader& in, bool has_key_shape) {
  TableSpec spec;
  if (has_key_shape) {
    ASSIGN_OR_RETURN(spec.key_shape, ReadShape(in));
    if (spec.key_shape.num_elements() == 0) return DataLoss("its keys are empty");
  }
  ASSIGN_OR_RETURN(spec.key_dtype, ReadDType(in));
  ASSIGN_OR_RETURN(spec.value_dtype, ReadDType(in));
  ASSIGN_OR_RETURN(spec.value_shape, ReadShape(in));
  ASSIGN_OR_RETURN(const uint64_t is_mutable, in.Number());
  spec.is_mutable = is_mutable != 0;
  return spec;
}

absl::StatusOr<StatePointer> ReadTable(RecordReader& in, bool has_key_shape) {
  ASSIGN_OR_RETURN(TableSpec spec, ReadTableSpec(in, has_key_shape));
  Table table(std::move(spec));
  while (in.remaining() > 0) {
    ASSIGN_OR_RETURN(KeyChange change, ReadKeyChange(in));
    if (change.value) {
      table.Put(std::move(change.key), *std::move(change.value));
    } else {
      table.Erase(change.key);
    }
  }
  return std::make_shared<const TableState>(std::move(table));
}

void WriteReply(const ReplyState& reply, RecordWriter& out) {
  WriteTag(Tag::kReply, out);
  out.Number(reply.time.time_since_epoch().count());
  out.Number(reply.fingerprint);
  out.Number(reply.has_results ? 1 : 0);
  for (const Tensor& result : reply.results) WriteTensor(result, out);
}

absl::StatusOr<StatePointer> ReadReply(RecordReader& in) {
  auto reply = std::make_shared<ReplyState>();
  ASSIGN_OR_RETURN(const uint64_t seconds, in.Number());
  reply->time = std::chrono::sys_seconds(std::chrono::seconds(seconds));
  ASSIGN_OR_RETURN(reply->fingerprint, in.Number());
  ASSIGN_OR_RETURN(const uint64_t has_results, in.Number());
  reply->has_results = has_results != 0;
  while (in.remaining() > 0) {
    ASSIGN_OR_RETURN(reply->results.emplace_back(), ReadTensor(in, HostAllocator::Default()));
  }
  return reply;
}

}  // namespace

absl::Status WriteState(const ResourceState& state, RecordWriter& out) {
  if (const auto* variable = dynamic_cast<const VariableState*>(&state)) {
    // A copy is rare, and must not fail because calls have used up the budget.
    ASSIGN_OR_RETURN(const Tensor value, variable->Read(HostAllocator::Default()));
    WriteTag(Tag::kVariable, out);
    WriteTensor(value, out);
  } else if (const auto* table = dynamic_cast<const TableState*>(&state)) {
    WriteTable(table->table(), out);
  } else {
    WriteReply(dynamic_cast<const ReplyState&>(state), out);
  }
  return absl::OkStatus();
}

void WriteDelta(const ResourceDelta& delta, RecordWriter& out) {
  if (const auto* patch = dynamic_cast<const RowPatch*>(&delta)) return WriteRows(*patch, out);
  for (const Table::Change& change : dynamic_cast<const TableDelta&>(delta).changes) {
    WriteKeyChange(change.entry->key, change.is_removal ? nullptr : &change.entry->value, out);
  }
}

absl::StatusOr<StatePointer> ReadState(RecordReader& in, Allocator& allocator) {
  ASSIGN_OR_RETURN(const uint64_t tag, in.Number());
  switch (static_cast<Tag>(tag)) {
    case Tag::kVariable:
      return ReadVariable(in, allocator);
    case Tag::kTable:
      return ReadTable(in, /*has_key_shape=*/false);
    case Tag::kVectorTable:
      return ReadTable(in, /*has_key_shape=*/true);
    case Tag::kReply:
      return ReadReply(in);
  }
  return DataLoss("it is of the unknown kind ", tag);
}

uint64_t EncodedBytes(const Table& table) {
  return table.content_bytes() + table.size() * kBytesAroundEntry;
}

uint64_t EncodedBytes(const ResourceDelta& delta) {
  if (const auto* patch = dynamic_cast<const RowPatch*>(&delta))
    return patch->rows().size() * (sizeof(int64_t) + patch->row_bytes());
  uint64_t bytes = 0;
  // A removal counts its value too, since it leaves that behind in the record.
  for (const Table::Change& change : dynamic_cast<const TableDelta&>(delta).changes)
    bytes += change.entry->key.size() + change.entry->value.size() + kBytesAroundEntry;
  return bytes;
}

absl::Status SkipTableSpec(RecordReader& in) {
  ASSIGN_OR_RETURN(const uint64_t tag, in.Number());
  return ReadTableSpec(in, /*has_key_shape=*/static_cast<Tag>(tag) == Tag::kVectorTable).status();
}

absl::StatusOr<KeyChange> ReadKeyChange(RecordReader& in) {
  KeyChange change;
  ASSIGN_OR_RETURN(change.key, in.String());
  ASSIGN_OR_RETURN(const uint64_t has_value, in.Number());
  if (has_value == 0) return change;
  ASSIGN_OR_RETURN(change.value, in.String());
  return change;
}

absl::Status SkipRowChange(RecordReader& in) {
  RETURN_IF_ERROR(ReadTensor(in, HostAllocator::Default()).status());
  return ReadTensor(in, HostAllocator::Default()).status();
}

}  // namespace partita
