#ifndef PARTITA_KERNELS_CPU_ALL_KERNELS_H_
#define PARTITA_KERNELS_CPU_ALL_KERNELS_H_

#include "kernels/framework/kernel.h"

namespace partita {

// The kernel factories of all the ops that the CPU computes. The registry is built on first use.
const KernelRegistry& CpuKernels();

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_ALL_KERNELS_H_
