// Direct calls to CUDA's libraries on the first GPU, as a baseline for timing. Each function
// returns a closure that does the work once and waits for it.

#ifndef PARTITA_TESTS_CUDA_BARE_CALLS_H_
#define PARTITA_TESTS_CUDA_BARE_CALLS_H_

#include <functional>

#include "absl/status/statusor.h"

namespace partita::cuda {

using Timed = std::function<absl::Status()>;

// `values` supplies the operands' elements.
absl::StatusOr<Timed> BareGemm(int side, const float* values, bool allows_tf32);
// A 3x3 convolution of square NHWC images that keeps their shape, by the fastest algorithm.
absl::StatusOr<Timed> BareConvolution(int batch, int side, int channels, const float* values,
                                      bool allows_tf32);
absl::StatusOr<Timed> BareCopy(size_t count, const float* values);

}  // namespace partita::cuda

#endif  // PARTITA_TESTS_CUDA_BARE_CALLS_H_
