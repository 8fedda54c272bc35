#include "kernels/cpu/families.h"

#include "absl/base/no_destructor.h"

namespace partita {
namespace {

KernelRegistry AllKernels() {
  KernelRegistry kernels;
  AddCoreKernels(kernels);
  AddFileKernels(kernels);
  AddListKernels(kernels);
  AddListReadKernels(kernels);
  AddStringKernels(kernels);
  AddTableKernels(kernels);
  AddVariableKernels(kernels);
  AddConcatKernels(kernels);
  AddDiagonalKernels(kernels);
  AddFillKernels(kernels);
  AddGatherKernels(kernels);
  AddPadKernels(kernels);
  AddRandomKernels(kernels);
  AddRearrangeKernels(kernels);
  AddShapeKernels(kernels);
  AddSliceKernels(kernels);
  AddConvKernels(kernels);
  AddMatMulKernels(kernels);
  AddPoolKernels(kernels);
  AddSvdKernels(kernels);
  AddArgExtremeKernels(kernels);
  AddElementwiseKernels(kernels);
  AddReductionKernels(kernels);
  AddSelectKernels(kernels);
  AddSoftmaxKernels(kernels);
  return kernels;
}

}  // namespace

const KernelRegistry& CpuKernels() {
  static const absl::NoDestructor<KernelRegistry> kKernels(AllKernels());
  return *kKernels;
}

}  // namespace partita
