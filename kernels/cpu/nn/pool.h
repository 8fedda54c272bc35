// The pooling of channels-last images, which ordinary and fractional pooling share.

#ifndef PARTITA_KERNELS_CPU_NN_POOL_H_
#define PARTITA_KERNELS_CPU_NN_POOL_H_

#include "kernels/framework/kernel.h"
#include "kernels/ops/nn/pool.h"

namespace partita {

// Computes a pooling op or its gradient into output 0.
using PoolFunction = absl::Status (*)(const PoolGeometry&, KernelContext&);

// These pool input 0.
absl::StatusOr<PoolFunction> FindAvgPool(DType dtype);
absl::StatusOr<PoolFunction> FindMaxPool(DType dtype);

// This function takes the gradient as input 1.
absl::StatusOr<PoolFunction> FindAvgPoolGrad(DType dtype);

// The images are input 0 and the gradient is input 2. It goes to a window's first maximum.
absl::Status MaxPoolGrad(const PoolGeometry& pool, KernelContext& context);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_NN_POOL_H_
