// Each family's kernels are in the file of its name.

#ifndef PARTITA_KERNELS_CPU_FAMILIES_H_
#define PARTITA_KERNELS_CPU_FAMILIES_H_

#include "kernels/ops/kernel.h"

namespace partita {

const KernelRegistry& CpuKernels();

void AddCoreKernels(KernelRegistry& kernels);
void AddFileKernels(KernelRegistry& kernels);
void AddListKernels(KernelRegistry& kernels);
void AddListReadKernels(KernelRegistry& kernels);
void AddStringKernels(KernelRegistry& kernels);
void AddTableKernels(KernelRegistry& kernels);
void AddVariableKernels(KernelRegistry& kernels);
void AddConcatKernels(KernelRegistry& kernels);
void AddDiagonalKernels(KernelRegistry& kernels);
void AddFillKernels(KernelRegistry& kernels);
void AddGatherKernels(KernelRegistry& kernels);
void AddPadKernels(KernelRegistry& kernels);
void AddRandomKernels(KernelRegistry& kernels);
void AddRearrangeKernels(KernelRegistry& kernels);
void AddShapeKernels(KernelRegistry& kernels);
void AddSliceKernels(KernelRegistry& kernels);
void AddConvKernels(KernelRegistry& kernels);
void AddMatMulKernels(KernelRegistry& kernels);
void AddPoolKernels(KernelRegistry& kernels);
void AddSvdKernels(KernelRegistry& kernels);
void AddArgExtremeKernels(KernelRegistry& kernels);
void AddElementwiseKernels(KernelRegistry& kernels);
void AddReductionKernels(KernelRegistry& kernels);
void AddSelectKernels(KernelRegistry& kernels);
void AddSoftmaxKernels(KernelRegistry& kernels);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_FAMILIES_H_
