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

void Frame::Clear() {
  for (Tensor& slot : slots) slot.Reset();
}

FrameStock::Loan::Loan(FrameStock& stock, int plan) : spares_(stock.spares_[plan]) {
  if (spares_.empty()) {
    frame_ = std::make_unique<Frame>(*stock.program_.plans[plan]);
  } else {
    frame_ = std::move(spares_.back());
    spares_.pop_back();
  }
}

}  // namespace partita
