#include "server/state/resources/resource_codec.h"

#include <algorithm>
#include <array>

#include "kernels/resources/table_state.h"
#include "kernels/resources/variable_state.h"
#include "server/state/resources/reply_codec.h"
#include "server/state/resources/reply_state.h"
#include "server/state/resources/table_codec.h"
#include "server/state/resources/variable_codec.h"
#include "tensor/errors.h"

namespace partita {
namespace {

struct CodecEntry {
  ResourceTag tag;
  const ResourceKind* kind;
  const ResourceCodec& (*codec)();
};

// Every kind that is stored, with each tag that its codec writes.
constexpr auto kCodecs = std::to_array<CodecEntry>({
    {ResourceTag::kVariable, &VariableState::kKind, VariableCodec},
    {ResourceTag::kTable, &TableState::kKind, TableCodec},
    {ResourceTag::kVectorTable, &TableState::kKind, TableCodec},
    {ResourceTag::kReply, &ReplyState::kKind, ReplyCodec},
});

}  // namespace

const ResourceCodec* CodecOf(const ResourceKind& kind) {
  const auto* entry = std::ranges::find(kCodecs, &kind, &CodecEntry::kind);
  return entry != kCodecs.end() ? &entry->codec() : nullptr;
}

bool IsStorable(const ResourceState& state) {
  return CodecOf(state.kind()) != nullptr || state.As<DamagedState>() != nullptr;
}

absl::StatusOr<std::shared_ptr<const ResourceState>> ReadState(RecordReader& in,
                                                               Allocator& allocator) {
  ASSIGN_OR_RETURN(const uint64_t tag, in.Number());
  const auto* entry = std::ranges::find(kCodecs, static_cast<ResourceTag>(tag), &CodecEntry::tag);
  if (entry == kCodecs.end()) return DataLoss("it is of the unknown kind ", tag);
  return entry->codec().Read(entry->tag, in, allocator);
}

}  // namespace partita
