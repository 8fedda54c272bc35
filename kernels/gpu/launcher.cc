#include "kernels/gpu/launcher.h"

namespace partita::gpu {

Thunk::Prepared Thunk::PreparedFor(const Driver& driver,
                                   absl::FunctionRef<Prepared()> prepare) const {
  const std::lock_guard lock(state_->mutex);
  for (const auto& [owner, prepared_call] : state_->prepared_calls) {
    if (owner == &driver) return prepared_call;
  }
  ASSIGN_OR_RETURN(std::shared_ptr<const PreparedCall> prepared_call, prepare());
  state_->prepared_calls.emplace_back(&driver, prepared_call);
  return prepared_call;
}

}  // namespace partita::gpu
