#include "kernels/ops/families.h"

namespace partita {

// Here rather than in the header, so that a new family recompiles no other.
void AddBatchNormOps(OpRegistry& ops);
void AddBoxOps(OpRegistry& ops);
void AddCandidateOps(OpRegistry& ops);
void AddColorOps(OpRegistry& ops);
void AddConcatOps(OpRegistry& ops);
void AddConvOps(OpRegistry& ops);
void AddCoreOps(OpRegistry& ops);
void AddCtcOps(OpRegistry& ops);
void AddDataFormatOps(OpRegistry& ops);
void AddDataflowOps(OpRegistry& ops);
void AddDiagonalOps(OpRegistry& ops);
void AddEinsumOps(OpRegistry& ops);
void AddElementwiseOps(OpRegistry& ops);
void AddExampleOps(OpRegistry& ops);
void AddFileOps(OpRegistry& ops);
void AddFillOps(OpRegistry& ops);
void AddFractionalPoolOps(OpRegistry& ops);
void AddGatherOps(OpRegistry& ops);
void AddImageCodecOps(OpRegistry& ops);
void AddListOps(OpRegistry& ops);
void AddMatMulOps(OpRegistry& ops);
void AddOptimizerOps(OpRegistry& ops);
void AddPadOps(OpRegistry& ops);
void AddPatchOps(OpRegistry& ops);
void AddPoolOps(OpRegistry& ops);
void AddRandomChoiceOps(OpRegistry& ops);
void AddRandomOps(OpRegistry& ops);
void AddRandomParametricOps(OpRegistry& ops);
void AddRearrangeOps(OpRegistry& ops);
void AddRecurrentOps(OpRegistry& ops);
void AddReductionOps(OpRegistry& ops);
void AddResponseNormOps(OpRegistry& ops);
void AddResizeOps(OpRegistry& ops);
void AddScatterNdOps(OpRegistry& ops);
void AddSearchOps(OpRegistry& ops);
void AddSegmentOps(OpRegistry& ops);
void AddShapeOps(OpRegistry& ops);
void AddSliceOps(OpRegistry& ops);
void AddSoftmaxOps(OpRegistry& ops);
void AddSpaceBlockOps(OpRegistry& ops);
void AddSparseOps(OpRegistry& ops);
void AddStringOps(OpRegistry& ops);
void AddSuppressionOps(OpRegistry& ops);
void AddSvdOps(OpRegistry& ops);
void AddTableOps(OpRegistry& ops);
void AddTensorArrayOps(OpRegistry& ops);
void AddVariableOps(OpRegistry& ops);
void AddWarpOps(OpRegistry& ops);

void AddAllOps(OpRegistry& ops) {
  AddBatchNormOps(ops);
  AddBoxOps(ops);
  AddCandidateOps(ops);
  AddColorOps(ops);
  AddConcatOps(ops);
  AddConvOps(ops);
  AddCoreOps(ops);
  AddCtcOps(ops);
  AddDataFormatOps(ops);
  AddDataflowOps(ops);
  AddDiagonalOps(ops);
  AddEinsumOps(ops);
  AddElementwiseOps(ops);
  AddExampleOps(ops);
  AddFileOps(ops);
  AddFillOps(ops);
  AddFractionalPoolOps(ops);
  AddGatherOps(ops);
  AddImageCodecOps(ops);
  AddListOps(ops);
  AddMatMulOps(ops);
  AddOptimizerOps(ops);
  AddPadOps(ops);
  AddPatchOps(ops);
  AddPoolOps(ops);
  AddRandomChoiceOps(ops);
  AddRandomOps(ops);
  AddRandomParametricOps(ops);
  AddRearrangeOps(ops);
  AddRecurrentOps(ops);
  AddReductionOps(ops);
  AddResponseNormOps(ops);
  AddResizeOps(ops);
  AddScatterNdOps(ops);
  AddSearchOps(ops);
  AddSegmentOps(ops);
  AddShapeOps(ops);
  AddSliceOps(ops);
  AddSoftmaxOps(ops);
  AddSpaceBlockOps(ops);
  AddSparseOps(ops);
  AddStringOps(ops);
  AddSuppressionOps(ops);
  AddSvdOps(ops);
  AddTableOps(ops);
  AddTensorArrayOps(ops);
  AddVariableOps(ops);
  AddWarpOps(ops);
}

}  // namespace partita
