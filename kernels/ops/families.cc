#include "kernels/ops/families.h"

namespace partita {

void AddAllOps(OpRegistry& ops) {
  AddCoreOps(ops);
  AddConvOps(ops);
  AddMatMulOps(ops);
  AddPoolOps(ops);
  AddSvdOps(ops);
}

}  // namespace partita
