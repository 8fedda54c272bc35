// Ops that look at each window of channels-last images, tap by tap: extracting
// patches, and morphological dilation.

#ifndef PARTITA_KERNELS_OPS_PATCHES_H_
#define PARTITA_KERNELS_OPS_PATCHES_H_

#include "kernels/ops/op_context.h"
#include "kernels/ops/window.h"

namespace partita {

absl::StatusOr<Window> PatchWindowOf(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_PATCHES_H_
