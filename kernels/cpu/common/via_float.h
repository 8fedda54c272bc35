#ifndef PARTITA_KERNELS_CPU_COMMON_VIA_FLOAT_H_
#define PARTITA_KERNELS_CPU_COMMON_VIA_FLOAT_H_

#include "kernels/framework/kernel.h"

namespace partita {

// Adds float16 and bfloat16 to a factory that supports float32. The factory sees such inputs and
// outputs as float32, and the kernel converts them before and after it runs.
KernelFactory ViaFloat(KernelFactory factory);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_VIA_FLOAT_H_
