#ifndef PARTITA_KERNELS_CPU_ALL_KERNELS_H_
#define PARTITA_KERNELS_CPU_ALL_KERNELS_H_

#include "kernels/framework/kernel.h"

namespace partita {

const KernelRegistry& CpuKernels();

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_ALL_KERNELS_H_
