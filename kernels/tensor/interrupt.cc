#include "kernels/tensor/interrupt.h"

namespace partita {

void Interrupt::ThrowIfStopped() {
  until_check = kInterval;
  if (!state.throws) return;
  if (absl::Status reason = Check(); !reason.ok()) throw Stop{std::move(reason)};
}

}  // namespace partita
