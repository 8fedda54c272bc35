#include "kernels/gpu/launcher.h"

namespace partita::gpu {

Task::Prepared Task::RoutineFor(const Driver& driver, absl::FunctionRef<Prepared()> prepare) const {
  const std::lock_guard lock(state_->mutex);
  for (const auto& [owner, routine] : state_->routines) {
    if (owner == &driver) return routine;
  }
  ASSIGN_OR_RETURN(std::shared_ptr<const Routine> routine, prepare());
  state_->routines.emplace_back(&driver, routine);
  return routine;
}

}  // namespace partita::gpu
