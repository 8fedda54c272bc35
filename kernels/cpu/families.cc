#include "kernels/cpu/families.h"

#include "absl/base/no_destructor.h"

namespace partita {

// Here rather than in the header, so that a new family recompiles no other.
void AddArgExtremeKernels(KernelRegistry& kernels);
void AddBandedKernels(KernelRegistry& kernels);
void AddBandedDepthwiseKernels(KernelRegistry& kernels);
void AddBatchNormKernels(KernelRegistry& kernels);
void AddBoxKernels(KernelRegistry& kernels);
void AddByteCodecKernels(KernelRegistry& kernels);
void AddCandidateKernels(KernelRegistry& kernels);
void AddColorKernels(KernelRegistry& kernels);
void AddConcatKernels(KernelRegistry& kernels);
void AddConvKernels(KernelRegistry& kernels);
void AddContractionKernels(KernelRegistry& kernels);
void AddCoreKernels(KernelRegistry& kernels);
void AddCrossKernels(KernelRegistry& kernels);
void AddCtcDecodeKernels(KernelRegistry& kernels);
void AddCtcLossKernels(KernelRegistry& kernels);
void AddDataflowKernels(KernelRegistry& kernels);
void AddDataFormatKernels(KernelRegistry& kernels);
void AddDiagonalKernels(KernelRegistry& kernels);
void AddEditDistanceKernels(KernelRegistry& kernels);
void AddEigenvalueKernels(KernelRegistry& kernels);
void AddEinsumKernels(KernelRegistry& kernels);
void AddElementwiseKernels(KernelRegistry& kernels);
void AddExampleKernels(KernelRegistry& kernels);
void AddFakeQuantKernels(KernelRegistry& kernels);
void AddFftKernels(KernelRegistry& kernels);
void AddFileKernels(KernelRegistry& kernels);
void AddFillKernels(KernelRegistry& kernels);
void AddFractionalPoolKernels(KernelRegistry& kernels);
void AddFusedConvKernels(KernelRegistry& kernels);
void AddFusedKernels(KernelRegistry& kernels);
void AddGatherKernels(KernelRegistry& kernels);
void AddGruKernels(KernelRegistry& kernels);
void AddHashingKernels(KernelRegistry& kernels);
void AddHistogramKernels(KernelRegistry& kernels);
void AddImageCodecKernels(KernelRegistry& kernels);
void AddListKernels(KernelRegistry& kernels);
void AddListReadKernels(KernelRegistry& kernels);
void AddLstmKernels(KernelRegistry& kernels);
void AddMatMulKernels(KernelRegistry& kernels);
void AddOptimizerKernels(KernelRegistry& kernels);
void AddPadKernels(KernelRegistry& kernels);
void AddPatchKernels(KernelRegistry& kernels);
void AddPoolKernels(KernelRegistry& kernels);
void AddRaggedKernels(KernelRegistry& kernels);
void AddRaggedVariantKernels(KernelRegistry& kernels);
void AddRandomChoiceKernels(KernelRegistry& kernels);
void AddRandomGammaGradKernels(KernelRegistry& kernels);
void AddRandomKernels(KernelRegistry& kernels);
void AddRandomParametricKernels(KernelRegistry& kernels);
void AddRandomTruncatedKernels(KernelRegistry& kernels);
void AddRankingKernels(KernelRegistry& kernels);
void AddRearrangeKernels(KernelRegistry& kernels);
void AddReductionKernels(KernelRegistry& kernels);
void AddRegexKernels(KernelRegistry& kernels);
void AddResizeFilteredKernels(KernelRegistry& kernels);
void AddResizeKernels(KernelRegistry& kernels);
void AddResponseNormKernels(KernelRegistry& kernels);
void AddRowUpdateKernels(KernelRegistry& kernels);
void AddScatterNdKernels(KernelRegistry& kernels);
void AddSearchKernels(KernelRegistry& kernels);
void AddSegmentKernels(KernelRegistry& kernels);
void AddSelectKernels(KernelRegistry& kernels);
void AddSetKernels(KernelRegistry& kernels);
void AddShapeKernels(KernelRegistry& kernels);
void AddSliceKernels(KernelRegistry& kernels);
void AddSoftmaxKernels(KernelRegistry& kernels);
void AddSolveKernels(KernelRegistry& kernels);
void AddSpaceBlockKernels(KernelRegistry& kernels);
void AddSparseCountKernels(KernelRegistry& kernels);
void AddSparseKernels(KernelRegistry& kernels);
void AddSparseMathKernels(KernelRegistry& kernels);
void AddSparseSerialKernels(KernelRegistry& kernels);
void AddStringFormatKernels(KernelRegistry& kernels);
void AddStringJoinKernels(KernelRegistry& kernels);
void AddStringKernels(KernelRegistry& kernels);
void AddSuppressionKernels(KernelRegistry& kernels);
void AddSummaryKernels(KernelRegistry& kernels);
void AddSvdKernels(KernelRegistry& kernels);
void AddTableKernels(KernelRegistry& kernels);
void AddTensorArrayKernels(KernelRegistry& kernels);
void AddTextParsingKernels(KernelRegistry& kernels);
void AddUnicodeKernels(KernelRegistry& kernels);
void AddVariableKernels(KernelRegistry& kernels);
void AddWarpCropKernels(KernelRegistry& kernels);
void AddWarpKernels(KernelRegistry& kernels);
void AddWinogradKernels(KernelRegistry& kernels);

namespace {

KernelRegistry AllKernels() {
  KernelRegistry kernels;
  AddArgExtremeKernels(kernels);
  AddBandedKernels(kernels);
  AddBandedDepthwiseKernels(kernels);
  AddBatchNormKernels(kernels);
  AddBoxKernels(kernels);
  AddByteCodecKernels(kernels);
  AddCandidateKernels(kernels);
  AddColorKernels(kernels);
  AddConcatKernels(kernels);
  AddConvKernels(kernels);
  AddContractionKernels(kernels);
  AddCoreKernels(kernels);
  AddCrossKernels(kernels);
  AddCtcDecodeKernels(kernels);
  AddCtcLossKernels(kernels);
  AddDataflowKernels(kernels);
  AddDataFormatKernels(kernels);
  AddDiagonalKernels(kernels);
  AddEditDistanceKernels(kernels);
  AddEigenvalueKernels(kernels);
  AddEinsumKernels(kernels);
  AddElementwiseKernels(kernels);
  AddExampleKernels(kernels);
  AddFakeQuantKernels(kernels);
  AddFftKernels(kernels);
  AddFileKernels(kernels);
  AddFillKernels(kernels);
  AddFractionalPoolKernels(kernels);
  AddFusedConvKernels(kernels);
  AddFusedKernels(kernels);
  AddGatherKernels(kernels);
  AddGruKernels(kernels);
  AddHashingKernels(kernels);
  AddHistogramKernels(kernels);
  AddImageCodecKernels(kernels);
  AddListKernels(kernels);
  AddListReadKernels(kernels);
  AddLstmKernels(kernels);
  AddMatMulKernels(kernels);
  AddOptimizerKernels(kernels);
  AddPadKernels(kernels);
  AddPatchKernels(kernels);
  AddPoolKernels(kernels);
  AddRaggedKernels(kernels);
  AddRaggedVariantKernels(kernels);
  AddRandomChoiceKernels(kernels);
  AddRandomGammaGradKernels(kernels);
  AddRandomKernels(kernels);
  AddRandomParametricKernels(kernels);
  AddRandomTruncatedKernels(kernels);
  AddRankingKernels(kernels);
  AddRearrangeKernels(kernels);
  AddReductionKernels(kernels);
  AddRegexKernels(kernels);
  AddResizeFilteredKernels(kernels);
  AddResizeKernels(kernels);
  AddResponseNormKernels(kernels);
  AddRowUpdateKernels(kernels);
  AddScatterNdKernels(kernels);
  AddSearchKernels(kernels);
  AddSegmentKernels(kernels);
  AddSelectKernels(kernels);
  AddSetKernels(kernels);
  AddShapeKernels(kernels);
  AddSliceKernels(kernels);
  AddSoftmaxKernels(kernels);
  AddSolveKernels(kernels);
  AddSpaceBlockKernels(kernels);
  AddSparseCountKernels(kernels);
  AddSparseKernels(kernels);
  AddSparseMathKernels(kernels);
  AddSparseSerialKernels(kernels);
  AddStringFormatKernels(kernels);
  AddStringJoinKernels(kernels);
  AddStringKernels(kernels);
  AddSuppressionKernels(kernels);
  AddSummaryKernels(kernels);
  AddSvdKernels(kernels);
  AddTableKernels(kernels);
  AddTensorArrayKernels(kernels);
  AddTextParsingKernels(kernels);
  AddUnicodeKernels(kernels);
  AddVariableKernels(kernels);
  AddWarpCropKernels(kernels);
  AddWarpKernels(kernels);
  AddWinogradKernels(kernels);
  return kernels;
}

}  // namespace

const KernelRegistry& CpuKernels() {
  static const absl::NoDestructor<KernelRegistry> kKernels(AllKernels());
  return *kKernels;
}

}  // namespace partita
