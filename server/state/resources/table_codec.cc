#include "server/state/resources/table_codec.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "kernels/resources/table_state.h"
#include "server/state/resources/tensor_codec.h"
#include "server/state/storage/record_compactor.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// A key's length, the flag that says whether a value follows, and the value's length.
constexpr uint64_t kBytesAroundEntry = 3;

struct KeyChange {
  std::string key;
  // Unset for a removal.
  std::optional<std::string> value;
};

void WriteKeyChange(const std::string& key, const std::string* value, RecordWriter& out) {
  out.String(key);
  out.Number(value != nullptr ? 1 : 0);
  if (value != nullptr) out.String(*value);
}

absl::StatusOr<KeyChange> ReadKeyChange(RecordReader& in) {
  KeyChange change;
  ASSIGN_OR_RETURN(change.key, in.String());
  ASSIGN_OR_RETURN(const uint64_t has_value, in.Number());
  if (has_value == 0) return change;
  ASSIGN_OR_RETURN(change.value, in.String());
  return change;
}

absl::StatusOr<TableSpec> ReadTableSpec(RecordReader& in, ResourceTag tag) {
  TableSpec spec;
  if (tag == ResourceTag::kVectorTable) {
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

uint64_t NewCompactionNumber() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

// Of the changes from before the compaction, keeps for each key the first that gives its current
// value. A key that has not changed since needs no more, and any other key has a later change,
// which is kept.
class TableCompaction final : public Compaction {
 public:
  explicit TableCompaction(const RecordHead& head) : compactor_(1, head.parts) {}

  absl::StatusOr<bool> Step(Storage& storage, const RecordKey& key, const ResourceState& state,
                            uint64_t budget, RecordHead& head) override {
    const Table& table = static_cast<const TableState&>(state).table();
    const auto keep = [&](RecordReader& in) -> absl::StatusOr<bool> {
      if (!std::exchange(has_read_spec_, true)) {
        ASSIGN_OR_RETURN(const uint64_t tag, in.Number());
        RETURN_IF_ERROR(ReadTableSpec(in, static_cast<ResourceTag>(tag)).status());
        return true;
      }
      ASSIGN_OR_RETURN(const KeyChange change, ReadKeyChange(in));
      const Table::Entry* entry = table.FindEntry(change.key);
      return entry != nullptr && entry->value == change.value &&
             std::exchange(entry->kept_by, number_) != number_;
    };
    ASSIGN_OR_RETURN(const bool is_over, compactor_.Step(storage, key, budget, keep, head));
    head.first_parts = is_over ? head.parts : std::min(head.first_parts, head.parts);
    head.first_bytes = is_over ? head.bytes : std::min(head.first_bytes, head.bytes);
    return is_over;
  }

 private:
  RecordCompactor compactor_;
  // Marks the table's entries for which this compaction has kept a change.
  const uint64_t number_ = NewCompactionNumber();
  bool has_read_spec_ = false;
};

class TableRecordCodec final : public ResourceCodec, public DeltaCodec {
 public:
  absl::Status Write(const ResourceState& state, RecordWriter& out) const override {
    const Table& table = static_cast<const TableState&>(state).table();
    const TableSpec& spec = table.spec();
    if (spec.key_shape.rank() == 0) {
      WriteTag(ResourceTag::kTable, out);
    } else {
      WriteTag(ResourceTag::kVectorTable, out);
      WriteDims(spec.key_shape.dims(), out);
    }
    out.Number(static_cast<uint64_t>(spec.key_dtype));
    out.Number(static_cast<uint64_t>(spec.value_dtype));
    WriteDims(spec.value_shape.dims(), out);
    out.Number(spec.is_mutable ? 1 : 0);
    table.ForEach([&](const Table::Entry& entry) { WriteKeyChange(entry.key, &entry.value, out); });
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<const ResourceState>> Read(
      ResourceTag tag, RecordReader& in, Allocator& /*allocator*/) const override {
    ASSIGN_OR_RETURN(TableSpec spec, ReadTableSpec(in, tag));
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

  const DeltaCodec* deltas() const override { return this; }

  void WriteDelta(const ResourceDelta& delta, RecordWriter& out) const override {
    for (const Table::Change& change : static_cast<const TableDelta&>(delta).changes)
      WriteKeyChange(change.entry->key, change.is_removal ? nullptr : &change.entry->value, out);
  }

  uint64_t EncodedBytes(const ResourceDelta& delta) const override {
    uint64_t bytes = 0;
    // A removal counts its value too, since it leaves that behind in the record.
    for (const Table::Change& change : static_cast<const TableDelta&>(delta).changes)
      bytes += change.entry->key.size() + change.entry->value.size() + kBytesAroundEntry;
    return bytes;
  }

  uint64_t LiveBytes(const ResourceState& state, const RecordHead& /*head*/) const override {
    const Table& table = static_cast<const TableState&>(state).table();
    return table.content_bytes() + table.size() * kBytesAroundEntry;
  }

  bool CanCompact(const ResourceState& /*state*/) const override { return true; }

  std::unique_ptr<Compaction> StartCompaction(const RecordHead& head) const override {
    return std::make_unique<TableCompaction>(head);
  }
};

}  // namespace

const ResourceCodec& TableCodec() {
  static const absl::NoDestructor<TableRecordCodec> codec;
  return *codec;
}

}  // namespace partita
