#include "server/state/resources/resource_writer.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tensor/errors.h"

namespace partita {
namespace {

// A record may always weigh this much more than its resource.
constexpr uint64_t kFreeGrowthBytes = uint64_t{64} << 10;
// A step of compaction covers this many times the weight of the append that pays for it, so that
// compaction outruns the appends.
constexpr uint64_t kStepFactor = 8;
constexpr uint64_t kLeastStepBytes = uint64_t{64} << 10;

}  // namespace

absl::Status ResourceWriter::Write(Storage& storage, const RecordKey& key,
                                   const ResourceState* state, Deltas deltas) {
  // What is left of a corrupt record is kept, for whoever wants to salvage it.
  if (state != nullptr && state->As<DamagedState>() != nullptr) return absl::OkStatus();
  const ResourceCodec* codec = state != nullptr ? CodecOf(state->kind()) : nullptr;
  if (codec != nullptr && codec->deltas() != nullptr && !deltas.empty()) {
    const absl::StatusOr<bool> is_appended = Append(storage, key, *codec->deltas(), *state, deltas);
    // Writing the state whole repairs a record that is missing or corrupt.
    if (is_appended.ok() ? *is_appended : !absl::IsDataLoss(is_appended.status()))
      return is_appended.status();
  }
  compactions_.erase(key);
  if (codec == nullptr) return storage.Erase(key, 0);
  RecordWriter writer = RecordWriter::Replacing(storage, key);
  RETURN_IF_ERROR(codec->Write(*state, writer));
  return writer.Finish();
}

absl::StatusOr<bool> ResourceWriter::Append(Storage& storage, const RecordKey& key,
                                            const DeltaCodec& codec, const ResourceState& state,
                                            Deltas deltas) {
  ASSIGN_OR_RETURN(const RecordHead head, ReadHead(storage, key));
  // The compaction is put back only if this step succeeds.
  std::unique_ptr<Compaction> compaction;
  if (const auto open = compactions_.extract(key);
      open && open.mapped().head == head && open.mapped().codec == &codec)
    compaction = std::move(open.mapped().compaction);

  const uint64_t live = codec.LiveBytes(state, head);
  uint64_t change = kWeightOfPart;
  for (const auto& delta : deltas) change += codec.EncodedBytes(*delta);
  // Steps grow if the record keeps growing, as it can when restarts keep ending its compaction.
  const uint64_t excess = std::clamp<uint64_t>(head.Weight() / (live + 1), 2, 16) - 2;
  const uint64_t budget = std::max(change * kStepFactor, kLeastStepBytes) << excess;
  const bool is_due =
      compaction != nullptr || head.Weight() + change > live + std::max(live, kFreeGrowthBytes);
  if (is_due && (live <= std::max(budget, kPartBytes) || !codec.CanCompact(state))) return false;

  RecordWriter writer = RecordWriter::Appending(storage, key, head);
  for (const auto& delta : deltas) codec.WriteDelta(*delta, writer);
  RETURN_IF_ERROR(writer.Finish());
  if (!is_due) return true;

  RecordHead new_head = writer.head();
  if (compaction == nullptr) compaction = codec.StartCompaction(new_head);
  ASSIGN_OR_RETURN(const bool is_over, compaction->Step(storage, key, state, budget, new_head));
  RETURN_IF_ERROR(WriteHead(storage, key, new_head));
  if (!is_over)
    compactions_[key] = {.head = new_head, .codec = &codec, .compaction = std::move(compaction)};
  return true;
}

}  // namespace partita
