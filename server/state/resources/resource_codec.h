// Resources in records: a whole state, then any deltas since. See docs/storage-format.md.

#ifndef PARTITA_SERVER_STATE_RESOURCES_RESOURCE_CODEC_H_
#define PARTITA_SERVER_STATE_RESOURCES_RESOURCE_CODEC_H_

#include <memory>
#include <optional>
#include <string>

#include "kernels/framework/resource_state.h"
#include "server/state/storage/record.h"
#include "tensor/allocator.h"

namespace partita {

class Table;

absl::Status WriteState(const ResourceState& state, RecordWriter& out);
void WriteDelta(const ResourceDelta& delta, RecordWriter& out);
absl::StatusOr<std::shared_ptr<const ResourceState>> ReadState(RecordReader& in,
                                                               Allocator& allocator);

// About how many bytes WriteState or WriteDelta writes.
uint64_t EncodedBytes(const Table& table);
uint64_t EncodedBytes(const ResourceDelta& delta);

// For going through a record item by item.
struct KeyChange {
  std::string key;
  // Unset for a removal.
  std::optional<std::string> value;
};
// All that comes before a table's changes.
absl::Status SkipTableSpec(RecordReader& in);
absl::StatusOr<KeyChange> ReadKeyChange(RecordReader& in);
absl::Status SkipRowChange(RecordReader& in);

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCES_RESOURCE_CODEC_H_
