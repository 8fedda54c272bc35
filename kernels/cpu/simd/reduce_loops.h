// The inner loops of reductions. They run on the calling thread.

#ifndef PARTITA_KERNELS_CPU_SIMD_REDUCE_LOOPS_H_
#define PARTITA_KERNELS_CPU_SIMD_REDUCE_LOOPS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "tensor/dtype.h"

namespace partita {

// kMax and kMin give NaN if they meet one, and on bool mean "any" and "all".
// kSumOfSquares sums the squared magnitudes.
enum class Reducer : uint8_t { kSum, kSumOfSquares, kProduct, kMax, kMin };

// Both read `rows` rows of `cols` elements, `stride` elements apart. Where there
// is nothing to reduce they give the reducer's identity.
struct ReduceLoops {
  using Function = void (*)(const void* in, int64_t rows, int64_t cols, int64_t stride, void* out);

  // Not for the 16-bit floats.
  static absl::StatusOr<ReduceLoops> Find(Reducer reducer, DType dtype);

  Function each_row = nullptr;
  Function each_column = nullptr;
  // Per element, in the units of ParallelFor.
  int64_t cost = 1;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SIMD_REDUCE_LOOPS_H_
