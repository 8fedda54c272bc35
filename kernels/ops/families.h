// Each family is in the file of its name, and is listed in families.cc.

#ifndef PARTITA_KERNELS_OPS_FAMILIES_H_
#define PARTITA_KERNELS_OPS_FAMILIES_H_

#include "kernels/ops/op_registry.h"

namespace partita {

void AddAllOps(OpRegistry& ops);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_FAMILIES_H_
