// The list of all files of CPU kernels. A new file needs a declaration and a call here.

#include "kernels/cpu/all_kernels.h"

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "kernels/ops/all_ops.h"

namespace partita {

// Each file of kernels defines one of these functions, which is named after the file. all_ops.cc
// says why they are listed by hand.

// array/
void AddConcatKernels(KernelRegistry& kernels);
void AddDataFormatKernels(KernelRegistry& kernels);
void AddDiagonalKernels(KernelRegistry& kernels);
void AddFillKernels(KernelRegistry& kernels);
void AddGatherKernels(KernelRegistry& kernels);
void AddPadKernels(KernelRegistry& kernels);
void AddRearrangeKernels(KernelRegistry& kernels);
void AddRowUpdateKernels(KernelRegistry& kernels);
void AddScatterNdKernels(KernelRegistry& kernels);
void AddSearchKernels(KernelRegistry& kernels);
void AddShapesKernels(KernelRegistry& kernels);
void AddSliceKernels(KernelRegistry& kernels);
void AddSpaceBlocksKernels(KernelRegistry& kernels);

// control/
void AddCoreKernels(KernelRegistry& kernels);
void AddDataflowKernels(KernelRegistry& kernels);
void AddTensorListKernels(KernelRegistry& kernels);
void AddTensorListReadKernels(KernelRegistry& kernels);

// data/
void AddDatasetKernels(KernelRegistry& kernels);
void AddDatasetMapKernels(KernelRegistry& kernels);
void AddDatasetOrderKernels(KernelRegistry& kernels);
void AddDatasetReadKernels(KernelRegistry& kernels);
void AddExampleKernels(KernelRegistry& kernels);
void AddFilesKernels(KernelRegistry& kernels);
void AddSummaryKernels(KernelRegistry& kernels);

// image/
void AddBoxesKernels(KernelRegistry& kernels);
void AddColorKernels(KernelRegistry& kernels);
void AddImageCodecKernels(KernelRegistry& kernels);
void AddNonMaxSuppressionKernels(KernelRegistry& kernels);
void AddResizeFilteredKernels(KernelRegistry& kernels);
void AddResizeKernels(KernelRegistry& kernels);
void AddWarpCropKernels(KernelRegistry& kernels);
void AddWarpKernels(KernelRegistry& kernels);

// linalg/
void AddBandedKernels(KernelRegistry& kernels);
void AddEigenvaluesKernels(KernelRegistry& kernels);
void AddEinsumKernels(KernelRegistry& kernels);
void AddMatMulKernels(KernelRegistry& kernels);
void AddSolveKernels(KernelRegistry& kernels);
void AddSvdKernels(KernelRegistry& kernels);

// lowered/
void AddConvDepthwiseFusionKernels(KernelRegistry& kernels);
void AddContractionKernels(KernelRegistry& kernels);
void AddFusedKernels(KernelRegistry& kernels);
void AddWinogradKernels(KernelRegistry& kernels);

// math/
void AddArgExtremeKernels(KernelRegistry& kernels);
void AddElementwiseKernels(KernelRegistry& kernels);
void AddFftKernels(KernelRegistry& kernels);
void AddHistogramKernels(KernelRegistry& kernels);
void AddRankingKernels(KernelRegistry& kernels);
void AddReductionKernels(KernelRegistry& kernels);
void AddSegmentKernels(KernelRegistry& kernels);
void AddSelectKernels(KernelRegistry& kernels);

// nn/
void AddBatchNormKernels(KernelRegistry& kernels);
void AddConvKernels(KernelRegistry& kernels);
void AddCtcDecodeKernels(KernelRegistry& kernels);
void AddCtcLossKernels(KernelRegistry& kernels);
void AddFakeQuantKernels(KernelRegistry& kernels);
void AddFractionalPoolKernels(KernelRegistry& kernels);
void AddFusedConvKernels(KernelRegistry& kernels);
void AddGruKernels(KernelRegistry& kernels);
void AddLstmKernels(KernelRegistry& kernels);
void AddPatchesKernels(KernelRegistry& kernels);
void AddPoolKernels(KernelRegistry& kernels);
void AddResponseNormKernels(KernelRegistry& kernels);
void AddSoftmaxKernels(KernelRegistry& kernels);

// random/
void AddCandidateSamplersKernels(KernelRegistry& kernels);
void AddRandomChoiceKernels(KernelRegistry& kernels);
void AddRandomKernels(KernelRegistry& kernels);
void AddRandomParametricKernels(KernelRegistry& kernels);
void AddRandomTruncatedKernels(KernelRegistry& kernels);

// sparse/
void AddFeatureCrossKernels(KernelRegistry& kernels);
void AddRaggedKernels(KernelRegistry& kernels);
void AddRaggedVariantKernels(KernelRegistry& kernels);
void AddSetsKernels(KernelRegistry& kernels);
void AddSparseCountKernels(KernelRegistry& kernels);
void AddSparseKernels(KernelRegistry& kernels);
void AddSparseMathKernels(KernelRegistry& kernels);
void AddSparseSerialKernels(KernelRegistry& kernels);

// state/
void AddOptimizerKernels(KernelRegistry& kernels);
void AddTableKernels(KernelRegistry& kernels);
void AddTensorArrayKernels(KernelRegistry& kernels);
void AddVariableKernels(KernelRegistry& kernels);

// text/
void AddByteCodecKernels(KernelRegistry& kernels);
void AddEditDistanceKernels(KernelRegistry& kernels);
void AddHashingKernels(KernelRegistry& kernels);
void AddRegexKernels(KernelRegistry& kernels);
void AddStringFormatKernels(KernelRegistry& kernels);
void AddStringJoinKernels(KernelRegistry& kernels);
void AddStringsKernels(KernelRegistry& kernels);
void AddTextParsingKernels(KernelRegistry& kernels);
void AddUnicodeKernels(KernelRegistry& kernels);

namespace {

KernelRegistry AllKernels() {
  KernelRegistry kernels;
  AddConcatKernels(kernels);
  AddDataFormatKernels(kernels);
  AddDiagonalKernels(kernels);
  AddFillKernels(kernels);
  AddGatherKernels(kernels);
  AddPadKernels(kernels);
  AddRearrangeKernels(kernels);
  AddRowUpdateKernels(kernels);
  AddScatterNdKernels(kernels);
  AddSearchKernels(kernels);
  AddShapesKernels(kernels);
  AddSliceKernels(kernels);
  AddSpaceBlocksKernels(kernels);
  AddCoreKernels(kernels);
  AddDataflowKernels(kernels);
  AddTensorListKernels(kernels);
  AddTensorListReadKernels(kernels);
  AddDatasetKernels(kernels);
  AddDatasetMapKernels(kernels);
  AddDatasetOrderKernels(kernels);
  AddDatasetReadKernels(kernels);
  AddExampleKernels(kernels);
  AddFilesKernels(kernels);
  AddSummaryKernels(kernels);
  AddBoxesKernels(kernels);
  AddColorKernels(kernels);
  AddImageCodecKernels(kernels);
  AddNonMaxSuppressionKernels(kernels);
  AddResizeFilteredKernels(kernels);
  AddResizeKernels(kernels);
  AddWarpCropKernels(kernels);
  AddWarpKernels(kernels);
  AddBandedKernels(kernels);
  AddEigenvaluesKernels(kernels);
  AddEinsumKernels(kernels);
  AddMatMulKernels(kernels);
  AddSolveKernels(kernels);
  AddSvdKernels(kernels);
  AddConvDepthwiseFusionKernels(kernels);
  AddContractionKernels(kernels);
  AddFusedKernels(kernels);
  AddWinogradKernels(kernels);
  AddArgExtremeKernels(kernels);
  AddElementwiseKernels(kernels);
  AddFftKernels(kernels);
  AddHistogramKernels(kernels);
  AddRankingKernels(kernels);
  AddReductionKernels(kernels);
  AddSegmentKernels(kernels);
  AddSelectKernels(kernels);
  AddBatchNormKernels(kernels);
  AddConvKernels(kernels);
  AddCtcDecodeKernels(kernels);
  AddCtcLossKernels(kernels);
  AddFakeQuantKernels(kernels);
  AddFractionalPoolKernels(kernels);
  AddFusedConvKernels(kernels);
  AddGruKernels(kernels);
  AddLstmKernels(kernels);
  AddPatchesKernels(kernels);
  AddPoolKernels(kernels);
  AddResponseNormKernels(kernels);
  AddSoftmaxKernels(kernels);
  AddCandidateSamplersKernels(kernels);
  AddRandomChoiceKernels(kernels);
  AddRandomKernels(kernels);
  AddRandomParametricKernels(kernels);
  AddRandomTruncatedKernels(kernels);
  AddFeatureCrossKernels(kernels);
  AddRaggedKernels(kernels);
  AddRaggedVariantKernels(kernels);
  AddSetsKernels(kernels);
  AddSparseCountKernels(kernels);
  AddSparseKernels(kernels);
  AddSparseMathKernels(kernels);
  AddSparseSerialKernels(kernels);
  AddOptimizerKernels(kernels);
  AddTableKernels(kernels);
  AddTensorArrayKernels(kernels);
  AddVariableKernels(kernels);
  AddByteCodecKernels(kernels);
  AddEditDistanceKernels(kernels);
  AddHashingKernels(kernels);
  AddRegexKernels(kernels);
  AddStringFormatKernels(kernels);
  AddStringJoinKernels(kernels);
  AddStringsKernels(kernels);
  AddTextParsingKernels(kernels);
  AddUnicodeKernels(kernels);
  for (const auto& [op, factory] : kernels.factories())
    ABSL_CHECK(AllOps().Find(op) || LoweredOps().Find(op)) << op << " has a kernel but is no op";
  return kernels;
}

}  // namespace

const KernelRegistry& CpuKernels() {
  static const absl::NoDestructor<KernelRegistry> kKernels(AllKernels());
  return *kKernels;
}

}  // namespace partita
