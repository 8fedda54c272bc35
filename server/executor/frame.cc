#include "server/executor/frame.h"

namespace partita {

Frame::Frame(const Plan& source)
    : plan(source), slots(plan.num_slots), late_bindings(plan.num_late_bindings) {
  operands.reserve(plan.operands.size());
  for (const Location& operand : plan.operands) {
    operands.push_back(operand.is_constant ? &plan.constants[operand.index]
                                           : &slots[operand.index]);
  }
}

absl::Status Frame::AllocateArena(Allocator& allocator) {
  ASSIGN_OR_RETURN(const Tensor arena,
                   Tensor::Allocate(allocator, DType::kUInt8, {plan.arena_bytes}));
  for (const auto& [slot, source, offset, description] : plan.placements)
    slots[slot] = arena.View(offset, {}).Reinterpreted(description.dtype(), description.shape());
  has_arena = true;
  return absl::OkStatus();
}

void FramePool::Trim() {
  // Allocating a larger arena again costs little compared with the work that fills it.
  constexpr int64_t kMaxIdleArenaBytes = 64 << 10;
  for (size_t plan = 0; plan < spares_.size(); ++plan) {
    if (program_.plans[plan]->arena_bytes <= kMaxIdleArenaBytes) continue;
    for (const std::unique_ptr<Frame>& frame : spares_[plan]) {
      if (frame->has_arena) frame->Clear();
    }
  }
}

void Frame::Clear() {
  has_arena = false;
  for (Tensor& slot : slots) slot.Reset();
}

FramePool::Lease::Lease(FramePool& pool, int plan) : spares_(pool.spares_[plan]) {
  if (spares_.empty()) {
    frame_ = std::make_unique<Frame>(*pool.program_.plans[plan]);
  } else {
    frame_ = std::move(spares_.back());
    spares_.pop_back();
  }
}

}  // namespace partita
