// Each family is in the file of its name, and is listed in families.cc.

#ifndef PARTITA_KERNELS_OPS_ALL_OPS_H_
#define PARTITA_KERNELS_OPS_ALL_OPS_H_

#include "kernels/framework/op_registry.h"

namespace partita {

void AddAllOps(OpRegistry& ops);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ALL_OPS_H_
