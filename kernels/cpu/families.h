// Each family's kernels are in the file of its name.

#ifndef PARTITA_KERNELS_CPU_FAMILIES_H_
#define PARTITA_KERNELS_CPU_FAMILIES_H_

#include "kernels/ops/kernel.h"

namespace partita {

const KernelRegistry& CpuKernels();

void AddCoreKernels(KernelRegistry& kernels);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_FAMILIES_H_
