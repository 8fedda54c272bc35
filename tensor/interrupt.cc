#include "tensor/interrupt.h"

namespace partita {

void Interrupt::ThrowIfStopped() {
  until_check = kInterval;
  if (!state.throws) return;
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass)
  if (absl::Status reason = Check(); !reason.ok()) throw Stop{std::move(reason)};
}

}  // namespace partita
