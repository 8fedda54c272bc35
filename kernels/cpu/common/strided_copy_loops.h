// The inner loops of StridedCopy.

#ifndef PARTITA_KERNELS_CPU_COMMON_STRIDED_COPY_LOOPS_H_
#define PARTITA_KERNELS_CPU_COMMON_STRIDED_COPY_LOOPS_H_

#include <cstdint>

#include "kernels/cpu/common/strided_copy.h"

namespace partita {

// Plain elements are moved as units of 1, 2, 4, 8 or 16 bytes, at any alignment.
inline constexpr int64_t kWidestUnit = 16;

// The best loop for units of `width` bytes with these strides. The loop accepts any sizes.
StridedCopy::BlockLoop FindPlainBlockLoop(int64_t width, StridedCopy::Axis rows,
                                          StridedCopy::Axis columns);

// The loop for strings, resource handles and variants.
StridedCopy::BlockLoop FindObjectBlockLoop(DType dtype);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_STRIDED_COPY_LOOPS_H_
