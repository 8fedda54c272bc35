#ifndef PARTITA_KERNELS_OPS_TRUTH_H_
#define PARTITA_KERNELS_OPS_TRUTH_H_

#include "kernels/tensor/tensor.h"

namespace partita {

// As a condition, a scalar is true unless it is zero or an empty string; any
// other tensor is true unless it is empty.
absl::StatusOr<bool> IsTrue(const Tensor& tensor);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_TRUTH_H_
