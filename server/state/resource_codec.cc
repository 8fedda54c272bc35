#include "server/state/resource_codec.h"

#include "kernels/tensor/errors.h"
#include "server/state/request_log.h"
#include "server/state/table_state.h"
#include "server/state/tensor_codec.h"
#include "server/state/variable.h"

namespace partita {
namespace {

using StatePointer = std::shared_ptr<const ResourceState>;

// The numbers are stored.
enum class Tag : uint8_t { kVariable = 1, kTable = 2, kReply = 3, kVectorTable = 4 };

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

absl::StatusOr<StatePointer> ReadTable(RecordReader& in, bool has_key_shape) {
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
  Table table(spec);
  while (in.remaining() > 0) {
    ASSIGN_OR_RETURN(std::string key, in.String());
    ASSIGN_OR_RETURN(const uint64_t has_value, in.Number());
    if (has_value == 0) {
      table.Erase(key);
      continue;
    }
    ASSIGN_OR_RETURN(std::string value, in.String());
    table.Put(std::move(key), std::move(value));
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

void WriteDelta(const Delta& delta, RecordWriter& out) {
  if (const auto* patch = dynamic_cast<const RowPatch*>(&delta)) {
    WriteTensor(Tensor::Of<int64_t>({std::ssize(patch->rows())}, patch->rows()), out);
    WriteTensor(patch->Values(), out);
    return;
  }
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

}  // namespace partita
