// Resources in records: a whole state, then any deltas since. See docs/storage-format.md.

#ifndef PARTITA_SERVER_STATE_RESOURCE_CODEC_H_
#define PARTITA_SERVER_STATE_RESOURCE_CODEC_H_

#include <memory>

#include "kernels/tensor/allocator.h"
#include "server/state/record.h"
#include "server/state/resource_state.h"

namespace partita {

absl::Status WriteState(const ResourceState& state, RecordWriter& out);
void WriteDelta(const Delta& delta, RecordWriter& out);
absl::StatusOr<std::shared_ptr<const ResourceState>> ReadState(RecordReader& in,
                                                               Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCE_CODEC_H_
