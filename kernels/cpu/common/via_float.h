#ifndef PARTITA_KERNELS_CPU_COMMON_VIA_FLOAT_H_
#define PARTITA_KERNELS_CPU_COMMON_VIA_FLOAT_H_

#include "kernels/framework/kernel.h"

namespace partita {

// Gives a factory that knows float32 the 16-bit floats too: it sees them as
// float32, and the kernel converts on the way in and out.
KernelFactory ViaFloat(KernelFactory factory);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_VIA_FLOAT_H_
