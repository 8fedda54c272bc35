// The list of all files of ops. A new file needs a declaration and a call here.

#include "kernels/ops/all_ops.h"

#include "absl/base/no_destructor.h"

namespace partita {

// Each file of ops defines one of these functions, which is named after the file. They are called
// explicitly, because a linker drops a file that only registers itself. They are not in the header,
// so that adding one recompiles no other file.

// array/
void AddConcatOps(OpRegistry& ops);
void AddDataFormatOps(OpRegistry& ops);
void AddDiagonalOps(OpRegistry& ops);
void AddFillOps(OpRegistry& ops);
void AddGatherOps(OpRegistry& ops);
void AddPadOps(OpRegistry& ops);
void AddRearrangeOps(OpRegistry& ops);
void AddRowUpdateOps(OpRegistry& ops);
void AddScatterNdOps(OpRegistry& ops);
void AddSearchOps(OpRegistry& ops);
void AddShapesOps(OpRegistry& ops);
void AddSliceOps(OpRegistry& ops);
void AddSpaceBlocksOps(OpRegistry& ops);

// control/
void AddCoreOps(OpRegistry& ops);
void AddDataflowOps(OpRegistry& ops);
void AddTensorListOps(OpRegistry& ops);

// data/
void AddDatasetOps(OpRegistry& ops);
void AddExampleOps(OpRegistry& ops);
void AddFilesOps(OpRegistry& ops);
void AddSummaryOps(OpRegistry& ops);

// image/
void AddBoxesOps(OpRegistry& ops);
void AddColorOps(OpRegistry& ops);
void AddImageCodecOps(OpRegistry& ops);
void AddNonMaxSuppressionOps(OpRegistry& ops);
void AddResizeOps(OpRegistry& ops);
void AddWarpOps(OpRegistry& ops);

// linalg/
void AddDecompositionsOps(OpRegistry& ops);
void AddEinsumOps(OpRegistry& ops);
void AddMatMulOps(OpRegistry& ops);

// math/
void AddElementwiseOps(OpRegistry& ops);
void AddFftOps(OpRegistry& ops);
void AddHistogramOps(OpRegistry& ops);
void AddRankingOps(OpRegistry& ops);
void AddReductionOps(OpRegistry& ops);
void AddSegmentOps(OpRegistry& ops);

// nn/
void AddBatchNormOps(OpRegistry& ops);
void AddConvOps(OpRegistry& ops);
void AddCtcOps(OpRegistry& ops);
void AddFakeQuantOps(OpRegistry& ops);
void AddFractionalPoolOps(OpRegistry& ops);
void AddPatchesOps(OpRegistry& ops);
void AddPoolOps(OpRegistry& ops);
void AddRecurrentOps(OpRegistry& ops);
void AddResponseNormOps(OpRegistry& ops);
void AddSoftmaxOps(OpRegistry& ops);

// random/
void AddCandidateSamplersOps(OpRegistry& ops);
void AddRandomChoiceOps(OpRegistry& ops);
void AddRandomOps(OpRegistry& ops);
void AddRandomParametricOps(OpRegistry& ops);

// sparse/
void AddFeatureCrossOps(OpRegistry& ops);
void AddRaggedOps(OpRegistry& ops);
void AddSetsOps(OpRegistry& ops);
void AddSparseCountOps(OpRegistry& ops);
void AddSparseMathOps(OpRegistry& ops);
void AddSparseOps(OpRegistry& ops);
void AddSparseSerialOps(OpRegistry& ops);

// state/
void AddOptimizerOps(OpRegistry& ops);
void AddTableOps(OpRegistry& ops);
void AddTensorArrayOps(OpRegistry& ops);
void AddVariableOps(OpRegistry& ops);

// text/
void AddByteCodecOps(OpRegistry& ops);
void AddEditDistanceOps(OpRegistry& ops);
void AddHashingOps(OpRegistry& ops);
void AddRegexOps(OpRegistry& ops);
void AddStringFormatOps(OpRegistry& ops);
void AddStringJoinOps(OpRegistry& ops);
void AddStringsOps(OpRegistry& ops);
void AddTextParsingOps(OpRegistry& ops);
void AddUnicodeOps(OpRegistry& ops);

// lowered/
void AddLoweredOps(OpRegistry& ops);

namespace {

void AddClientOps(OpRegistry& ops) {
  AddConcatOps(ops);
  AddDataFormatOps(ops);
  AddDiagonalOps(ops);
  AddFillOps(ops);
  AddGatherOps(ops);
  AddPadOps(ops);
  AddRearrangeOps(ops);
  AddRowUpdateOps(ops);
  AddScatterNdOps(ops);
  AddSearchOps(ops);
  AddShapesOps(ops);
  AddSliceOps(ops);
  AddSpaceBlocksOps(ops);
  AddCoreOps(ops);
  AddDataflowOps(ops);
  AddTensorListOps(ops);
  AddDatasetOps(ops);
  AddExampleOps(ops);
  AddFilesOps(ops);
  AddSummaryOps(ops);
  AddBoxesOps(ops);
  AddColorOps(ops);
  AddImageCodecOps(ops);
  AddNonMaxSuppressionOps(ops);
  AddResizeOps(ops);
  AddWarpOps(ops);
  AddDecompositionsOps(ops);
  AddEinsumOps(ops);
  AddMatMulOps(ops);
  AddElementwiseOps(ops);
  AddFftOps(ops);
  AddHistogramOps(ops);
  AddRankingOps(ops);
  AddReductionOps(ops);
  AddSegmentOps(ops);
  AddBatchNormOps(ops);
  AddConvOps(ops);
  AddCtcOps(ops);
  AddFakeQuantOps(ops);
  AddFractionalPoolOps(ops);
  AddPatchesOps(ops);
  AddPoolOps(ops);
  AddRecurrentOps(ops);
  AddResponseNormOps(ops);
  AddSoftmaxOps(ops);
  AddCandidateSamplersOps(ops);
  AddRandomChoiceOps(ops);
  AddRandomOps(ops);
  AddRandomParametricOps(ops);
  AddFeatureCrossOps(ops);
  AddRaggedOps(ops);
  AddSetsOps(ops);
  AddSparseCountOps(ops);
  AddSparseMathOps(ops);
  AddSparseOps(ops);
  AddSparseSerialOps(ops);
  AddOptimizerOps(ops);
  AddTableOps(ops);
  AddTensorArrayOps(ops);
  AddVariableOps(ops);
  AddByteCodecOps(ops);
  AddEditDistanceOps(ops);
  AddHashingOps(ops);
  AddRegexOps(ops);
  AddStringFormatOps(ops);
  AddStringJoinOps(ops);
  AddStringsOps(ops);
  AddTextParsingOps(ops);
  AddUnicodeOps(ops);
}

OpRegistry MakeRegistry(void (*add)(OpRegistry&)) {
  OpRegistry ops;
  add(ops);
  return ops;
}

}  // namespace

const OpRegistry& AllOps() {
  static const absl::NoDestructor<OpRegistry> kOps(MakeRegistry(AddClientOps));
  return *kOps;
}

const OpRegistry& LoweredOps() {
  static const absl::NoDestructor<OpRegistry> kOps(MakeRegistry(AddLoweredOps));
  return *kOps;
}

const OpDef& GetOpDef(std::string_view name) {
  const OpDef* lowered = LoweredOps().Find(name);
  return lowered != nullptr ? *lowered : AllOps().Get(name);
}

}  // namespace partita
