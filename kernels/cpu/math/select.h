#ifndef PARTITA_KERNELS_CPU_MATH_SELECT_H_
#define PARTITA_KERNELS_CPU_MATH_SELECT_H_

#include "kernels/cpu/simd/loops.h"

namespace partita {

// out[i] = condition[i] ? t[i] : e[i], along one row.
using SelectLoop = void (*)(const Operand& condition, const Operand& t, const Operand& e, void* out,
                            int64_t count);

absl::StatusOr<SelectLoop> FindSelectLoop(DType dtype);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_MATH_SELECT_H_
