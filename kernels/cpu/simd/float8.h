#ifndef PARTITA_KERNELS_CPU_SIMD_FLOAT8_H_
#define PARTITA_KERNELS_CPU_SIMD_FLOAT8_H_

#include "kernels/cpu/simd/convert.h"

namespace partita {

// Returns null unless one dtype is an 8-bit float and the other is a float of any width.
ConvertLoop FindFloat8Loop(DType from, DType to);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SIMD_FLOAT8_H_
