// Each family's rows are in the file of its name.

#ifndef PARTITA_KERNELS_OPS_FAMILIES_H_
#define PARTITA_KERNELS_OPS_FAMILIES_H_

#include "kernels/ops/op_registry.h"

namespace partita {

void AddAllOps(OpRegistry& ops);

void AddCoreOps(OpRegistry& ops);
void AddFileOps(OpRegistry& ops);
void AddListOps(OpRegistry& ops);
void AddStringOps(OpRegistry& ops);
void AddTableOps(OpRegistry& ops);
void AddVariableOps(OpRegistry& ops);
void AddConcatOps(OpRegistry& ops);
void AddDiagonalOps(OpRegistry& ops);
void AddFillOps(OpRegistry& ops);
void AddGatherOps(OpRegistry& ops);
void AddPadOps(OpRegistry& ops);
void AddRandomOps(OpRegistry& ops);
void AddRearrangeOps(OpRegistry& ops);
void AddShapeOps(OpRegistry& ops);
void AddSliceOps(OpRegistry& ops);
void AddConvOps(OpRegistry& ops);
void AddMatMulOps(OpRegistry& ops);
void AddPoolOps(OpRegistry& ops);
void AddSvdOps(OpRegistry& ops);
void AddElementwiseOps(OpRegistry& ops);
void AddReductionOps(OpRegistry& ops);
void AddSoftmaxOps(OpRegistry& ops);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_FAMILIES_H_
