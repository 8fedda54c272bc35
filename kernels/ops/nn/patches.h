// The geometry of the ops in patches.cc.

#ifndef PARTITA_KERNELS_OPS_NN_PATCHES_H_
#define PARTITA_KERNELS_OPS_NN_PATCHES_H_

#include "kernels/framework/op_context.h"
#include "kernels/framework/window.h"

namespace partita {

absl::StatusOr<Window> PatchWindowOf(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_NN_PATCHES_H_
