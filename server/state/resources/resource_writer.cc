#include "server/state/resources/resource_writer.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "kernels/resources/table_state.h"
#include "kernels/resources/variable_state.h"
#include "server/state/resources/resource_codec.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// A record may always weigh this much more than its resource.
constexpr uint64_t kFreeGrowthBytes = uint64_t{64} << 10;
// A step works through so many times the weight of its change, and so outruns the changes.
constexpr uint64_t kStepFactor = 8;
constexpr uint64_t kLeastStepBytes = uint64_t{64} << 10;

uint64_t NewCompactionNumber() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

// Whether each element has a fixed place in the record, and can be read without the rest.
bool CanRefresh(const ResourceState& state) {
  const auto* variable = dynamic_cast<const VariableState*>(&state);
  return variable != nullptr && IsPlain(variable->dtype()) && variable->is_on_host();
}

// The rows that hold those bytes of a variable's elements, and where the first of them starts.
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

}  // namespace

absl::Status ResourceWriter::Write(Storage& storage, const RecordKey& key,
                                   const ResourceState* state, Deltas deltas) {
  if (state != nullptr && !deltas.empty()) {
    const absl::StatusOr<bool> is_appended = Append(storage, key, *state, deltas);
    // Writing it whole mends a record that is missing or damaged.
    if (is_appended.ok() ? *is_appended : !absl::IsDataLoss(is_appended.status()))
      return is_appended.status();
  }
  compactions_.erase(key);
  if (state == nullptr) return storage.Erase(key, 0);
  RecordWriter writer = RecordWriter::Replacing(storage, key);
  RETURN_IF_ERROR(WriteState(*state, writer));
  return writer.Finish();
}

absl::StatusOr<bool> ResourceWriter::Append(Storage& storage, const RecordKey& key,
                                            const ResourceState& state, Deltas deltas) {
  ASSIGN_OR_RETURN(const RecordHead head, ReadHead(storage, key));
  // It is put back only if this step succeeds.
  auto under_way = compactions_.extract(key);
  if (under_way && under_way.mapped().head != head) under_way = {};

  const auto* table = dynamic_cast<const TableState*>(&state);
  const uint64_t live = table != nullptr ? EncodedBytes(table->table()) : head.first_bytes;
  uint64_t change = kWeightOfPart;
  for (const auto& delta : deltas) change += EncodedBytes(*delta);
  // Steps grow if a record does all the same, as it can when restarts keep ending its compaction.
  const uint64_t excess = std::clamp<uint64_t>(head.Weight() / (live + 1), 2, 16) - 2;
  const uint64_t budget = std::max(change * kStepFactor, kLeastStepBytes) << excess;
  const bool is_due = under_way || head.Weight() + change > live + std::max(live, kFreeGrowthBytes);
  if (is_due && (live <= std::max(budget, kPartBytes) || (table == nullptr && !CanRefresh(state))))
    return false;

  RecordWriter writer = RecordWriter::Appending(storage, key, head);
  for (const auto& delta : deltas) WriteDelta(*delta, writer);
  RETURN_IF_ERROR(writer.Finish());
  if (!is_due) return true;

  const uint64_t first_part = table != nullptr ? 1 : head.first_parts + 1;
  Compaction compaction = under_way ? under_way.mapped()
                                    : Compaction{.compactor = {first_part, writer.head().parts},
                                                 .number = NewCompactionNumber()};
  compaction.head = writer.head();
  const auto step = table != nullptr ? CompactTable : CompactVariable;
  ASSIGN_OR_RETURN(const bool is_over, step(storage, key, state, budget, compaction));
  RETURN_IF_ERROR(WriteHead(storage, key, compaction.head));
  if (!is_over) compactions_.emplace(key, compaction);
  return true;
}

// Of the changes from before the compaction, it keeps for each key the first that gives the present
// value. That is all that a key needs which has not changed since, and any other key has a later
// change, which is kept.
absl::StatusOr<bool> ResourceWriter::CompactTable(Storage& storage, const RecordKey& key,
                                                  const ResourceState& state, uint64_t budget,
                                                  Compaction& compaction) {
  const Table& table = static_cast<const TableState&>(state).table();
  const auto keep = [&](RecordReader& in) -> absl::StatusOr<bool> {
    if (!std::exchange(compaction.has_read_spec, true)) {
      RETURN_IF_ERROR(SkipTableSpec(in));
      return true;
    }
    ASSIGN_OR_RETURN(const KeyChange change, ReadKeyChange(in));
    const Table::Entry* entry = table.FindEntry(change.key);
    return entry != nullptr && entry->value == change.value &&
           std::exchange(entry->kept_by, compaction.number) != compaction.number;
  };
  RecordHead& head = compaction.head;
  ASSIGN_OR_RETURN(const bool is_over, compaction.compactor.Step(storage, key, budget, keep, head));
  head.first_parts = is_over ? head.parts : std::min(head.first_parts, head.parts);
  head.first_bytes = is_over ? head.bytes : std::min(head.first_bytes, head.bytes);
  return is_over;
}

// It overwrites the record's first value with present elements, which is safe at any time: for a
// row that has changed, the last change is applied on top. Then the changes from before the
// compaction say nothing new, and go, oldest first.
absl::StatusOr<bool> ResourceWriter::CompactVariable(Storage& storage, const RecordKey& key,
                                                     const ResourceState& state, uint64_t budget,
                                                     Compaction& compaction) {
  RecordHead& head = compaction.head;
  if (compaction.refreshed_parts == head.first_parts) {
    const auto keep = [](RecordReader& in) -> absl::StatusOr<bool> {
      RETURN_IF_ERROR(SkipRowChange(in));
      return false;
    };
    return compaction.compactor.Step(storage, key, budget, keep, head);
  }
  const auto& variable = static_cast<const VariableState&>(state);
  const uint64_t size = variable.shape().num_elements() * DTypeSize(variable.dtype());
  if (size > head.first_bytes) return DataLoss("it is smaller than its variable");
  // The elements come last, after a tag and a shape.
  const auto among_elements = [&, start = head.first_bytes - size](uint64_t offset) {
    return std::clamp(offset, start, head.first_bytes) - start;
  };
  uint64_t& offset = compaction.refreshed_bytes;
  const uint64_t stop = offset + budget;
  ASSIGN_OR_RETURN(const auto rows, RowsCovering(variable, among_elements(offset),
                                                 among_elements(stop + kPartBytes)));
  for (Part part; offset < stop && compaction.refreshed_parts < head.first_parts;) {
    RETURN_IF_ERROR(ReadPart(storage, key, ++compaction.refreshed_parts, part));
    const uint64_t begin = among_elements(offset);
    offset += part.bytes.size();
    if (offset > head.first_bytes || part.bytes.size() > kPartBytes)
      return DataLoss("its parts do not fit its head");
    const std::string_view present =
        rows.first.bytes().substr(begin - rows.second, among_elements(offset) - begin);
    if (part.bytes.ends_with(present)) continue;
    present.copy(part.bytes.data() + part.bytes.size() - present.size(), present.size());
    RETURN_IF_ERROR(WritePart(storage, key, compaction.refreshed_parts, part.bytes));
  }
  return false;
}

}  // namespace partita
