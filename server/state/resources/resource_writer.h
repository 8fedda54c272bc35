#ifndef PARTITA_SERVER_STATE_RESOURCES_RESOURCE_WRITER_H_
#define PARTITA_SERVER_STATE_RESOURCES_RESOURCE_WRITER_H_

#include <map>
#include <memory>
#include <span>

#include "kernels/framework/resource_state.h"
#include "server/state/resources/resource_codec.h"

namespace partita {

// Stores resources at a cost that is proportional to their changes. Deltas are appended to the
// record, as to a log. Once a record weighs twice what its resource does, each append also pays for
// a step of compaction. See docs/storage-format.md. Used within Storage::Write, by one thread at a
// time.
class ResourceWriter {
 public:
  using Deltas = std::span<const std::shared_ptr<const ResourceDelta>>;

  // The deltas lead from what is stored to `state`. With none, the state is written whole. A null
  // state erases the record, and so does one of a kind that is never stored.
  absl::Status Write(Storage& storage, const RecordKey& key, const ResourceState* state,
                     Deltas deltas);

 private:
  struct OpenCompaction {
    // The head as the last step left it. If another is stored, that step was rolled back, or
    // another replica has written the record.
    RecordHead head;
    const DeltaCodec* codec = nullptr;
    std::unique_ptr<Compaction> compaction;
  };

  // Returns false, with nothing written, if the resource is better written whole.
  absl::StatusOr<bool> Append(Storage& storage, const RecordKey& key, const DeltaCodec& codec,
                              const ResourceState& state, Deltas deltas);

  // Forgetting one only loses time, since it then starts again.
  std::map<RecordKey, OpenCompaction> compactions_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCES_RESOURCE_WRITER_H_
