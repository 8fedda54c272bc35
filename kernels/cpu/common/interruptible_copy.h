// Copies and fills that poll for an interrupt, since they take seconds on gigabytes. Their
// counterparts in tensor.h do not poll, because the resource store uses those where it must not
// stop.

#ifndef PARTITA_KERNELS_CPU_COMMON_INTERRUPTIBLE_COPY_H_
#define PARTITA_KERNELS_CPU_COMMON_INTERRUPTIBLE_COPY_H_

#include <cstdint>
#include <vector>

#include "tensor/interrupt.h"
#include "tensor/tensor.h"

namespace partita {

void InterruptibleCopy(DType dtype, const void* from, void* to, int64_t count);
void InterruptibleClear(void* data, int64_t bytes);

absl::StatusOr<Tensor> InterruptibleClone(const Tensor& tensor, Allocator& allocator);
absl::StatusOr<Tensor> InterruptibleZeros(Allocator& allocator, DType dtype, const Shape& shape);
Dims InterruptibleIntegers(const Tensor& tensor);

// A vector of `count` copies of the value.
template <typename T>
std::vector<T> InterruptibleVector(int64_t count, const T& value = T()) {
  std::vector<T> values;
  values.reserve(count);
  InterruptibleFor(count, sizeof(T),
                   [&](int64_t /*begin*/, int64_t end) { values.resize(end, value); });
  return values;
}

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_INTERRUPTIBLE_COPY_H_
