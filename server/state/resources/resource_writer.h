#ifndef PARTITA_SERVER_STATE_RESOURCES_RESOURCE_WRITER_H_
#define PARTITA_SERVER_STATE_RESOURCES_RESOURCE_WRITER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>

#include "kernels/framework/resource_state.h"
#include "server/state/storage/record_compactor.h"

namespace partita {

// Stores resources at a cost that follows their changes. Those are appended, and once a record
// weighs twice what its resource does, each also pays for a step of compacting it. See
// docs/storage-format.md. Used within Storage::Write, by one thread at a time.
class ResourceWriter {
 public:
  using Deltas = std::span<const std::shared_ptr<const ResourceDelta>>;

  // The deltas lead from what is stored to the state. With none, it is written whole. A null state
  // erases the record.
  absl::Status Write(Storage& storage, const RecordKey& key, const ResourceState* state,
                     Deltas deltas);

 private:
  struct Compaction {
    // As the last step left it. If another is stored, that step was undone, or the record has been
    // written by others.
    RecordHead head;
    RecordCompactor compactor;
    // Of a table. Its entries that have been kept are marked with the number.
    uint64_t number = 0;
    bool has_read_spec = false;
    // Of a variable: how much of its first value has been brought up to date.
    uint64_t refreshed_parts = 0;
    uint64_t refreshed_bytes = 0;
  };

  // False, with nothing written, if the resource is better written whole.
  absl::StatusOr<bool> Append(Storage& storage, const RecordKey& key, const ResourceState& state,
                              Deltas deltas);
  // These say whether the compaction is over.
  static absl::StatusOr<bool> CompactTable(Storage& storage, const RecordKey& key,
                                           const ResourceState& state, uint64_t budget,
                                           Compaction& compaction);
  static absl::StatusOr<bool> CompactVariable(Storage& storage, const RecordKey& key,
                                              const ResourceState& state, uint64_t budget,
                                              Compaction& compaction);

  // Those under way. One that is forgotten starts again, and loses only time.
  std::map<RecordKey, Compaction> compactions_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCES_RESOURCE_WRITER_H_
