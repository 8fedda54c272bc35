#include "kernels/ops/families.h"

namespace partita {

void AddAllOps(OpRegistry& ops) { AddCoreOps(ops); }

}  // namespace partita
