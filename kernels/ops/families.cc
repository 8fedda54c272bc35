#include "kernels/ops/families.h"

namespace partita {

void AddAllOps(OpRegistry& ops) {
  AddCoreOps(ops);
  AddFileOps(ops);
  AddListOps(ops);
  AddStringOps(ops);
  AddTableOps(ops);
  AddVariableOps(ops);
  AddConcatOps(ops);
  AddDiagonalOps(ops);
  AddFillOps(ops);
  AddGatherOps(ops);
  AddPadOps(ops);
  AddRandomOps(ops);
  AddRearrangeOps(ops);
  AddShapeOps(ops);
  AddSliceOps(ops);
  AddConvOps(ops);
  AddMatMulOps(ops);
  AddPoolOps(ops);
  AddSvdOps(ops);
  AddElementwiseOps(ops);
  AddReductionOps(ops);
  AddSoftmaxOps(ops);
}

}  // namespace partita
