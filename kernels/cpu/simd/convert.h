// Conversion between plain dtypes.

#ifndef PARTITA_KERNELS_CPU_SIMD_CONVERT_H_
#define PARTITA_KERNELS_CPU_SIMD_CONVERT_H_

#include <cstdint>

#include "kernels/framework/kernel.h"

namespace partita {

// Converts `count` elements as ConvertElement does.
using ConvertLoop = void (*)(const void* from, void* to, int64_t count);

absl::StatusOr<ConvertLoop> FindConvertLoop(DType from, DType to);

// The same, but truncates the bits that a narrower float cannot hold instead of rounding them, as
// Cast does with its Truncate attribute.
absl::StatusOr<ConvertLoop> FindTruncatingLoop(DType from, DType to);

// Returns the tensor itself if it already has that dtype.
absl::StatusOr<Tensor> Convert(const KernelEnv& env, const Tensor& tensor, DType dtype);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SIMD_CONVERT_H_
