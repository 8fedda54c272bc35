// Saturating conversion from floats to integers. Unlike static_cast, it is defined for every value.

#ifndef PARTITA_KERNELS_CPU_COMMON_CLAMPED_CAST_H_
#define PARTITA_KERNELS_CPU_COMMON_CLAMPED_CAST_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "kernels/framework/kernel.h"

namespace partita {

// Rounds towards zero. What is out of range gives the nearest limit, and NaN gives zero.
template <typename Integer, typename Float>
Integer ClampedCast(Float value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<Float>(Limits::min())) return Limits::min();
  if (value >= static_cast<Float>(Limits::max())) return Limits::max();
  return static_cast<Integer>(value);
}

// The nearest index in [0, length), for a positive length.
inline int64_t ClampedIndex(float position, int64_t length) {
  return std::clamp<int64_t>(ClampedCast<int64_t>(position), 0, length - 1);
}

// Like Convert for a tensor of float32 or float64, but uses ClampedCast if `dtype` is uint8, int32
// or int64.
absl::StatusOr<Tensor> ConvertClamped(const KernelEnv& env, const Tensor& tensor, DType dtype);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_CLAMPED_CAST_H_
