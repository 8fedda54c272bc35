// Softmax and its relatives on dense rows. They run on the calling thread.

#ifndef PARTITA_KERNELS_CPU_SIMD_SOFTMAX_ROWS_H_
#define PARTITA_KERNELS_CPU_SIMD_SOFTMAX_ROWS_H_

#include <cstdint>

namespace partita {

// For float and double. `cols` must be positive.
template <typename T>
struct SoftmaxRows {
  // Per element, in the units of ParallelFor.
  static constexpr int64_t kCost = 6;

  static SoftmaxRows Find();

  // `out` may be `logits`.
  void (*softmax)(const T* logits, T* out, int64_t rows, int64_t cols);
  void (*log_softmax)(const T* logits, T* out, int64_t rows, int64_t cols);
  // These give one row's loss, and write its gradient to `backprop`, which must
  // be apart from the inputs.
  T (*cross_entropy)(const T* logits, const T* labels, T* backprop, int64_t cols);
  T (*sparse_cross_entropy)(const T* logits, int64_t label, T* backprop, int64_t cols);
};

template <>
SoftmaxRows<float> SoftmaxRows<float>::Find();
template <>
SoftmaxRows<double> SoftmaxRows<double>::Find();

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SIMD_SOFTMAX_ROWS_H_
