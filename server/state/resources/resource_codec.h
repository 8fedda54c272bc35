// How resources are encoded in records: a tag, a whole state, and then any deltas since. See
// docs/storage-format.md. To store a new kind, write its codec and list it in resource_codec.cc.

#ifndef PARTITA_SERVER_STATE_RESOURCES_RESOURCE_CODEC_H_
#define PARTITA_SERVER_STATE_RESOURCES_RESOURCE_CODEC_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "kernels/framework/resource_state.h"
#include "server/state/storage/record.h"
#include "tensor/allocator.h"

namespace partita {

// The first number in a resource's record. The values are part of the stored format.
enum class ResourceTag : uint8_t { kVariable = 1, kTable = 2, kReply = 3, kVectorTable = 4 };

inline void WriteTag(ResourceTag tag, RecordWriter& out) { out.Number(static_cast<uint64_t>(tag)); }

// Removes obsolete deltas from one record, a bounded amount in each storage transaction. The
// record can be read and appended to between steps.
class Compaction {
 public:
  virtual ~Compaction() = default;

  // Works through about `budget` of the record's weight, and updates `head` without storing it.
  // `state` is what the record holds. Returns whether the compaction has finished.
  virtual absl::StatusOr<bool> Step(Storage& storage, const RecordKey& key,
                                    const ResourceState& state, uint64_t budget,
                                    RecordHead& head) = 0;
};

// The part of a codec that lets changes be appended to a record.
class DeltaCodec {
 public:
  virtual ~DeltaCodec() = default;

  virtual void WriteDelta(const ResourceDelta& delta, RecordWriter& out) const = 0;
  // About how much the delta adds to the part of the record that compaction can remove.
  virtual uint64_t EncodedBytes(const ResourceDelta& delta) const = 0;
  // About how large the record would be if it were written whole.
  virtual uint64_t LiveBytes(const ResourceState& state, const RecordHead& head) const = 0;
  // If not, a record that has grown too much is rewritten whole.
  virtual bool CanCompact(const ResourceState& state) const = 0;
  virtual std::unique_ptr<Compaction> StartCompaction(const RecordHead& head) const = 0;
};

// Encodes one kind of resource, and is given only states and deltas of that kind. Thread-safe.
class ResourceCodec {
 public:
  virtual ~ResourceCodec() = default;

  // Writes a tag and the whole state.
  virtual absl::Status Write(const ResourceState& state, RecordWriter& out) const = 0;
  // Reads all that follows the tag, and applies any deltas.
  virtual absl::StatusOr<std::shared_ptr<const ResourceState>> Read(ResourceTag tag,
                                                                    RecordReader& in,
                                                                    Allocator& allocator) const = 0;
  // Null if the kind is always written whole.
  virtual const DeltaCodec* deltas() const { return nullptr; }
};

// Returns null for a kind that is never stored.
const ResourceCodec* CodecOf(const ResourceKind& kind);

// Whether storage holds a record for the state, if its container is durable.
bool IsStorable(const ResourceState& state);

// Decodes a whole record, with the codec that its tag names.
absl::StatusOr<std::shared_ptr<const ResourceState>> ReadState(RecordReader& in,
                                                               Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCES_RESOURCE_CODEC_H_
