#ifndef PARTITA_KERNELS_GPU_REDUCER_H_
#define PARTITA_KERNELS_GPU_REDUCER_H_

#include <string_view>
#include <vector>

#include "kernels/gpu/launcher.h"
#include "kernels/ops/math/reduction.h"

namespace partita::gpu {

// Reduces some axes of a tensor that is not empty. It uses no atomics, so the result is always the
// same.
class Reducer {
 public:
  // `combine` is Sum, Product, Largest or Smallest. The result is divided by `divisor`.
  Reducer(std::string_view combine, DType dtype, const Shape& shape, const AxisSet& reduced,
          int64_t divisor = 1);

  absl::Status Run(Launcher& launcher, const Tensor& input, const Tensor& output) const;

 private:
  // From [outer, length, inner] to [outer, chunks, inner].
  struct Pass {
    int64_t results = 0;
    int64_t length = 0;
    int64_t inner = 0;
    int64_t chunks = 1;
    int64_t chunk_length = 0;
    // The number of threads that work on each result.
    int64_t lanes = 1;
  };

  void AddPasses(int64_t outer, int64_t length, int64_t inner);

  Thunk thunk_;
  std::vector<Pass> passes_;
  int64_t divisor_;
};

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_REDUCER_H_
