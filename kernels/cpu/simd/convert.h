// Conversion between plain dtypes.

#ifndef PARTITA_KERNELS_CPU_SIMD_CONVERT_H_
#define PARTITA_KERNELS_CPU_SIMD_CONVERT_H_

#include <cstdint>

#include "kernels/framework/kernel.h"

namespace partita {

// Converts `count` elements as ConvertElement does.
using ConvertLoop = void (*)(const void* from, void* to, int64_t count);

absl::StatusOr<ConvertLoop> FindConvertLoop(DType from, DType to);

// The same, but drops the digits that a narrower float cannot hold, instead of
// rounding them.
absl::StatusOr<ConvertLoop> FindTruncatingLoop(DType from, DType to);

// The tensor itself if it has that dtype already.
absl::StatusOr<Tensor> Convert(const KernelEnv& env, const Tensor& tensor, DType dtype);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SIMD_CONVERT_H_
