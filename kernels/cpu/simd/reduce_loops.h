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

// The two loops of one reducer and dtype. Both read `rows` rows of `cols` elements, which start
// `stride` elements apart. `each_row` gives a result for each row, and `each_column` one for each
// column. With nothing to reduce, a result is the reducer's identity.
struct ReduceLoops {
  using Function = void (*)(const void* in, int64_t rows, int64_t cols, int64_t stride, void* out);

  // The 16-bit floats are not supported; convert them to float first.
  static absl::StatusOr<ReduceLoops> Find(Reducer reducer, DType dtype);

  Function each_row = nullptr;
  Function each_column = nullptr;
  // Per element, in the units of ParallelFor.
  int64_t cost = 1;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SIMD_REDUCE_LOOPS_H_
